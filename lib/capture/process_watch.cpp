#include "capture/process_watch.hpp"

#include <elf.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "capture/observation.hpp"
#include "capture/procfs/access.hpp"
#include "capture/procfs/files.hpp"
#include "capture/procfs/freezer.hpp"
#include "capture/surroundings.hpp"
#include "capture/wait_history.hpp"
#include "model/format.hpp"

namespace poolstat::capture {
namespace {

using namespace std::chrono_literals;

constexpr auto time_to_give_up = 700ms;  // Allowed after the deadline, for a sample that is slow but not blocked.

// A 32-bit process has other system call numbers and other structures, which would all be misread.
bool is_for_this_processor(const Proc& proc) {
  const ScopedDescriptor program = open_regular(proc.path("exe"));
  Elf64_Ehdr header{};
  if (!program || read(program.get(), &header, sizeof header) != sizeof header) return true;
  return header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == processor::elf_machine;
}

void read_status(const Proc& proc, Observation& observation) {
  const std::string status = proc.read("status");
  const auto has_term = [&](std::string_view key) {
    return (parse_number(field(status, key), 16).value_or(0) >> (SIGTERM - 1) & 1) != 0;
  };
  observation.term_signal = {.ignored = has_term("SigIgn"),
                             .caught = has_term("SigCgt"),
                             .blocked = has_term("SigBlk"),
                             .pending = has_term("ShdPnd") || has_term("SigPnd")};
  observation.tracer = parse_number<Pid>(field(status, "TracerPid")).value_or(0);
}

}  // namespace

// Where the sampling thread leaves what it has so far, in case it blocks for good.
class PartialSnapshot {
 public:
  PartialSnapshot(model::Snapshot start, Clock::time_point due) : snapshot_(std::move(start)), first_due_(due) {}

  void offer(model::Snapshot snapshot) {
    const std::lock_guard lock(mutex_);
    snapshot_ = std::move(snapshot);
  }
  void finish_first_sample(Clock::time_point taken_at) {
    const std::lock_guard lock(mutex_);
    first_taken_at_ = taken_at;
    changed_.notify_all();
  }
  void finish(bool whole, std::exception_ptr error = nullptr) {
    const std::lock_guard lock(mutex_);
    whole_ = whole;
    error_ = std::move(error);
    finished_ = true;
    changed_.notify_all();
  }

  model::Snapshot copy_first_sample(Clock::time_point& at) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, first_due_ + time_to_give_up, [&] { return finished_ || first_taken_at_; });
    at = std::max(at, first_taken_at_.value_or(at));
    return snapshot_;
  }

  // The snapshot, and whether the last sample was complete. `due` applies only if the first sample was.
  std::pair<model::Snapshot, bool> take(Clock::time_point due) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, (first_taken_at_ ? due : first_due_) + time_to_give_up, [&] { return finished_; });
    if (error_) std::rethrow_exception(error_);
    return {std::move(snapshot_), whole_};
  }

 private:
  std::mutex mutex_;  // Guards all the members below.
  std::condition_variable changed_;
  model::Snapshot snapshot_;
  Clock::time_point first_due_;
  std::optional<Clock::time_point> first_taken_at_;
  std::exception_ptr error_;
  bool finished_ = false, whole_ = false;
};

namespace {

// A child that has ended and has not been collected is left out.
std::multimap<Pid, model::Peer> read_children(const Proc& proc) {
  std::multimap<Pid, model::Peer> children;
  for (const Pid tid : proc.tids()) {
    const std::string list = proc.read(tid, "children");
    for (const std::string_view number : split(list)) {
      const auto child = Proc::find(parse_number<Pid>(number).value_or(0));
      if (child && child->pid() != getpid() && child->is_alive())
        children.emplace(tid, model::Peer{.pid = child->pid(), .name = child->first_stat().name});
    }
  }
  return children;
}

std::map<Pid, ChildCommand> read_commands(const std::multimap<Pid, model::Peer>& children) {
  constexpr std::size_t command_limit = 32;
  std::map<Pid, ChildCommand> commands;
  for (const auto& [tid, peer] : children) {
    const auto child = commands.size() < command_limit ? Proc::find(peer.pid) : std::nullopt;
    const auto arguments = child && !child->first_stat().forked ? read_record(child->path("cmdline")) : std::nullopt;
    if (arguments && !arguments->empty())
      commands[peer.pid] = {child->first_stat().name, std::hash<std::string>()(*arguments)};
  }
  return commands;
}

class ProcessObserver {
 public:
  ProcessObserver(Proc proc, const Options& options, Detail detail, SharedWindow& window, PartialSnapshot& partial)
      : proc_(std::move(proc)),
        options_(options),
        detail_(detail),
        window_(window),
        partial_(partial),
        identity_(identity_of(proc_)),
        records_(Records::search(proc_)),
        sampler_(proc_, options.debug, window.tables) {
    identity_.refusal = memory_refusal(proc_);
    identity_.incomplete = !is_for_this_processor(proc_);
    if (identity_.incomplete)
      unknowns_.emplace_back(
          "it is a 32-bit program, so only the states of its threads can be read, not their stacks and waits");
  }

  // False if a sample was cut short by the deadline.
  bool observe_window() {
    const auto& end = window_.end;
    std::optional<Observation> first;
    if (options_.window > 0s && (identity_.refusal.empty() || !records_.empty())) {
      first = observe(nullptr, false);
      if (first->sample.cut_short) return false;
      partial_.finish_first_sample(first->sample.at);
      WaitHistory history(proc_, sampler_, first->sample);
      const bool follows_waits = is_readable() && detail_ == Detail::full;
      if (follows_waits) states_.emplace(sampler_, first->sample, options_);
      while (!follows_waits && Clock::now() < end.load() && (detail_ == Detail::brief || proc_.is_alive()))
        std::this_thread::sleep_until(std::min(end.load(), Clock::now() + 100ms));
      while (Clock::now() < end.load() && proc_.is_alive()) {
        if (states_) states_->read_if_due(end.load());
        const Span pause = history.sample(end.load());
        std::this_thread::sleep_until(std::min(end.load(), Clock::now() + pause));
      }
      if (detail_ == Detail::full) first->later_waits = history.take();
    }
    const bool had_ended = !proc_.is_alive();  // Only then is the record's last reading final.
    Observation last = observe(first ? &*first : nullptr, true);
    if (states_ && !last.sample.cut_short) {
      offer(&*first, last);  // Reading the program's state may block too.
      last.states = states_->finish(last.sample);
      last.stops = states_->stops();
    }
    identity_.ended = !proc_.is_alive();
    identity_.dead = had_ended && identity_.ended;
    return offer(first ? &*first : nullptr, last);
  }

 private:
  [[nodiscard]] bool is_readable() const { return identity_.refusal.empty() && !identity_.incomplete; }

  Observation observe(const Observation* first, bool is_last) {
    Observation observation;
    const bool has_window = options_.window > 0s;
    read_status(proc_, observation);
    if (has_window) observation.children = read_children(proc_);
    observation.commands = read_commands(observation.children);
    if (records_.empty() && first != nullptr) records_ = Records::search(proc_);
    if (!records_.empty())
      observation.reading =
          records_.read(is_last && has_window, has_window ? Records::Moment::settled : Records::Moment::any);
    const WindowEdge edge = is_last ? WindowEdge::end : WindowEdge::start;
    const SampleOptions sample_options{
        .deadline = Clock::now() + options_.deadline,
        .due_at = first != nullptr ? std::min(window_.end.load(), Clock::now()) : window_.start,
        .may_stop = options_.may_stop && is_last,
        .edge = has_window ? edge : WindowEdge::none,
        .on_progress = [&](const ProcessSample& sample) {
          if (first == nullptr) offer(nullptr, {.sample = sample, .reading = observation.reading});
        }};
    observation.sample = !is_readable()             ? sampler_.sample_states(sample_options)
                         : detail_ == Detail::brief ? sampler_.sample_briefly(sample_options)
                                                    : sampler_.sample_fully(sample_options);
    if (has_window && !observation.sample.cut_short) {
      observation.sockets = read_open_sockets(proc_, window_.tables, sample_options.due_at, is_last);
      observation.surroundings = read_surroundings(proc_, observation.sample);
      if (first != nullptr)
        observation.surroundings.sockets = describe_sockets(proc_.pid(), first->sockets, observation.sockets);
    }
    if (!is_last) offer(nullptr, observation);
    return observation;
  }

  bool offer(const Observation* first, const Observation& last) {
    model::Snapshot snapshot = assemble(identity_, first, last, sampler_.stacks());
    mark_if_frozen(proc_, snapshot.processes.front());
    for (const auto* unknowns : {&std::as_const(unknowns_), &last.sample.unknowns}) {
      snapshot.unknowns.insert(snapshot.unknowns.end(), unknowns->begin(), unknowns->end());
    }
    if (records_.empty())
      snapshot.unknowns.insert(snapshot.unknowns.end(), records_.unknowns().begin(), records_.unknowns().end());
    partial_.offer(std::move(snapshot));
    return !last.sample.cut_short;
  }

  Proc proc_;
  const Options& options_;
  Detail detail_;
  SharedWindow& window_;
  PartialSnapshot& partial_;
  model::Process identity_;
  Records records_;
  Sampler sampler_;
  std::optional<StateWatch> states_;  // Only if there is a window.
  std::vector<std::string> unknowns_;
};

}  // namespace

model::Process identity_of(const Proc& proc) {
  return {.pid = proc.pid(),
          .name = proc.first_stat().name,
          .forked = proc.first_stat().forked,
          .is_init = proc.inner_id(proc.pid()) == 1};
}

ProcessWatch::ProcessWatch(Proc proc, const Options& options, Detail detail, std::shared_ptr<SharedWindow> window)
    : deadline_(options.deadline),
      window_(std::move(window)),
      partial_(std::make_shared<PartialSnapshot>(model::Snapshot{.processes = {identity_of(proc)}},
                                                 Clock::now() + options.deadline)) {
  std::thread([proc = std::move(proc), options, detail, window = window_, partial = partial_] {
    try {
      // The observer is destroyed after the result is handed over, so that nobody waits while it frees debug data.
      ProcessObserver observer(proc, options, detail, *window, *partial);
      partial->finish(observer.observe_window());
    } catch (...) {
      partial->finish(false, std::current_exception());
    }
  }).detach();
}

model::Snapshot ProcessWatch::first_sample(Clock::time_point& at) { return partial_->copy_first_sample(at); }

model::Snapshot ProcessWatch::finish() {
  auto [snapshot, whole] = partial_->take(window_->end.load() + deadline_);
  if (!whole) {
    snapshot.processes.front().incomplete = true;
    snapshot.unknowns.insert(snapshot.unknowns.begin(), "the look did not end within " +
                                                            model::format_duration(deadline_) +
                                                            " (--deadline), and this is what it had by then");
  }
  return std::move(snapshot);
}

}  // namespace poolstat::capture
