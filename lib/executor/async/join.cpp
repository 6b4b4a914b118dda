#include <future>
#include <poolstat/detail/join.hpp>

#include "executor/task/callbacks.hpp"
#include "record/lane_writer.hpp"

namespace poolstat::detail {

PromiseState::PromiseState(std::string_view name, Site site) : TaskState(true, Kind::promise) {
  id_ = record::ThreadWriter::current().next_task_id();
  label_id_ = record::intern(record::cut(name, record::max_text_bytes), site).id;
}

bool PromiseState::begin_to_keep() {
  std::unique_lock lock(lock_);
  if (std::exchange(was_kept_, true)) {
    lock.unlock();
    throw std::future_error(std::future_errc::promise_already_satisfied);
  }
  return std::exchange(holder_, Holder::ended) != Holder::ended;
}

bool PromiseState::end_as_cancelled() noexcept {
  {
    const std::lock_guard lock(lock_);
    if (std::exchange(holder_, Holder::ended) == Holder::ended) return false;
    cancelled_ = true;
  }
  fail(std::make_exception_ptr(Cancelled()));
  resolve();
  return true;
}

void PromiseState::abandon() noexcept {
  if (!is_ready() && !is_inherited()) end_as_cancelled();
}

bool PromiseState::cancel_alone(std::vector<StateRef>& /*inputs*/) { return end_as_cancelled(); }

bool PromiseState::is_cancelled() {
  const std::lock_guard lock(lock_);
  return cancelled_;
}

void Join::start(std::vector<StateRef> inputs) {
  if (needs_ == Needs::any && inputs.empty())
    throw std::invalid_argument("poolstat: when_any needs at least one future");
  for (const StateRef& input : inputs) input->prepare_to_listen();
  id_ = record::ThreadWriter::current().next_task_id();
  if (inputs.empty()) {
    try_to_collect(0);
    mark_ended();
    return resolve();
  }
  inputs_.resize(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs_[i].join = this;
    inputs_[i].state = std::move(inputs[i]);
  }
  unfinished_ = inputs_.size();
  self_ = StateRef(*this);
  for (Input& input : inputs_) {
    if (!listen_to(input)) resolve_chain(on_input_ready(input));
  }
}

// Returns false if the input is ready.
bool Join::listen_to(Input& input) {
  const StateRef state = input.state;  // the input may end, and be released, before listen() returns
  if (!state->is_ready()) input.shown = record::show_join_input(id_, needs_ == Needs::any, state->as_awaited());
  return state->listen(input);
}

StateRef Join::on_input_ready(Input& input) noexcept {
  if (is_inherited()) return {};
  for (;;) {
    if (input.shown != nullptr) record::hide_join_input(*std::exchange(input.shown, nullptr));
    std::vector<StateRef> losers;
    std::unique_lock lock(lock_);
    const StateRef ended = std::move(input.state);
    StateRef self = --unfinished_ == 0 ? std::move(self_) : self_;
    const bool decides = (needs_ == Needs::any || unfinished_ == 0) && !std::exchange(is_decided_, true);
    if (decides && unfinished_ != 0 && !cancelled_) list_unfinished(losers);
    lock.unlock();
    if (!decides) return {};

    cancel_all(losers);
    const StateRef further = try_to_collect(static_cast<std::size_t>(&input - inputs_.data()));
    if (!further) {
      mark_ended();
      return self;
    }
    lock.lock();
    input.state = further;
    unfinished_ = 1;
    is_decided_ = false;
    self_ = self;
    const bool was_cancelled = cancelled_;
    lock.unlock();
    if (was_cancelled) further->cancel();
    if (listen_to(input)) return {};
  }
}

StateRef Join::try_to_collect(std::size_t last) noexcept {
  try {
    StateRef further = collect(last);
    if (further) further->prepare_to_listen();
    return further;
  } catch (...) {
    fail(std::current_exception());
    return {};
  }
}

bool Join::take_first_error(const std::vector<StateRef>& inputs) {
  auto failed =
      std::ranges::find_if(inputs, [](const StateRef& input) { return input->has_error_besides_cancelled(); });
  if (failed == inputs.end())
    failed = std::ranges::find_if(inputs, [](const StateRef& input) { return input->has_error(); });
  if (failed == inputs.end()) return false;
  take_error_from(**failed);
  return true;
}

// Under `lock_`.
void Join::list_unfinished(std::vector<StateRef>& unfinished) {
  had_memory_for([&] {
    for (const Input& input : inputs_) {
      if (input.state) unfinished.push_back(input.state);
    }
  });
}

bool Join::cancel_alone(std::vector<StateRef>& inputs) {
  const std::lock_guard lock(lock_);
  if (holder_ == Holder::ended || std::exchange(cancelled_, true)) return false;
  list_unfinished(inputs);
  return true;
}

}  // namespace poolstat::detail
