#include "service/progress.hpp"

#include "record/thread_id.hpp"
#include "service/text_output.hpp"

namespace poolstat::service {
namespace {

using namespace std::chrono_literals;

constexpr Span tick_interval = 250ms;
constexpr Span time_for_next_task = 10s;  // the extension asked of systemd whenever tasks have completed

static_assert(static_cast<int>(PhaseOutcome::skipped) == static_cast<int>(record::PhaseOutcome::skipped));

bool has_queue(const Executor* pool) {
  const Ledger ledger = pool->ledger();
  return record::is_draining(pool->state() == PoolState::running, ledger.queued, ledger.delayed);
}

bool went_wrong(PhaseOutcome outcome) { return outcome > PhaseOutcome::completed; }

std::string describe(const PhaseStatus& phase) {
  const char* verb = phase.outcome == PhaseOutcome::failed    ? "failed"
                     : phase.outcome == PhaseOutcome::overran ? "overran"
                                                              : "was skipped";
  return "phase \"" + phase.name + "\" " + verb + ": " + phase.error;
}

std::string summary_of(const ShutdownStatus& status) {
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
  for (const PhaseStatus& phase : status.phases) {
    if (went_wrong(phase.outcome)) add(describe(phase));
  }
  const auto add_tasks = [&](const std::vector<TaskInfo>& tasks, const char* fate) {
    if (!tasks.empty()) add(fate + (": " + name_tasks(tasks)));
  };
  add_tasks(status.failed, "failed");
  add_tasks(status.interrupted, "interrupted");
  add_tasks(status.left_over, "left over");
  return text.empty() ? text : "the shutdown partly failed: " + text;
}

}  // namespace

std::string name_tasks(const std::vector<TaskInfo>& tasks) {
  const TaskInfo& first = tasks.front();
  const std::string name =
      first.name.empty() ? first.site.file_name() + (':' + std::to_string(first.site.line())) : first.name;
  return '"' + name + '"' + (tasks.size() > 1 ? " and " + std::to_string(tasks.size() - 1) + " more" : "");
}

void Progress::add_phase(std::string_view name, std::vector<const Executor*> pools) {
  std::vector<record::PoolId> ids(pools.size());
  std::ranges::transform(pools, ids.begin(), [](const Executor* pool) { return detail::id_in_record(*pool); });
  record_.add_phase(name, ids);
  const std::lock_guard lock(mutex_);
  status_.phases.push_back({std::string(name)});
  pools_.push_back(std::move(pools));
}

void Progress::begin() {
  record_.set_leader(record::own_thread_id());
  record_.begin(*trigger_.fired_at());
  systemd_.stopping();
}

void Progress::start_phase(std::size_t index, Time deadline) {
  {
    const std::lock_guard lock(mutex_);
    status_.phases[index].outcome = PhaseOutcome::under_way;
  }
  record_.start_phase(index, deadline);
  current_ = index;
  if (!systemd_.is_set()) return;
  tasks_ended_before_ = tasks_ended();
  systemd_.status(status_line());
}

// Only the pools that are being closed count: a timer in another one could go on completing for ever.
std::uint64_t Progress::tasks_ended() const {
  std::uint64_t count = 0;
  for (const Executor* pool : pools_[current_]) {
    const Ledger ledger = pool->ledger();
    count += ledger.succeeded + ledger.failed + ledger.interrupted;
  }
  return count;
}

std::string Progress::status_line() const {
  std::string line = "stopping: " + status_.phases[current_].name;
  if (pools_[current_].empty()) return line;
  std::uint64_t queued = 0;
  std::uint64_t active = 0;
  for (const Executor* pool : pools_[current_]) {
    const Ledger ledger = pool->ledger();
    queued += ledger.queued;
    active += ledger.active;
  }
  return line + " (" + std::to_string(queued) + " queued, " + std::to_string(active) + " running)";
}

Time Progress::tick(Time budget_end) {
  if (!systemd_.is_set() || pools_.empty() || pools_[current_].empty()) return never;
  const Time now = record::monotonic_now();
  if (const std::uint64_t ended = tasks_ended(); ended > tasks_ended_before_) {
    tasks_ended_before_ = ended;
    systemd_.extend_timeout(std::clamp<Span>(budget_end + 1s - now, 1s, time_for_next_task));
  }
  systemd_.status(status_line());
  return now + tick_interval;
}

void Progress::end_phase(std::size_t index, const PhaseEnd& end) {
  const auto add = [&](record::Fate fate, const std::vector<TaskInfo>& tasks, std::vector<TaskInfo>& all) {
    for (const TaskInfo& task : tasks) record_.count_task(fate, task.name, task.site);
    const std::lock_guard lock(mutex_);
    all.insert(all.end(), tasks.begin(), tasks.end());
  };
  add(record::Fate::failed, end.losses.failed, status_.failed);
  add(record::Fate::interrupted, end.losses.interrupted, status_.interrupted);
  add(record::Fate::left_over, end.losses.left_over, status_.left_over);
  record_.count_stored(end.losses.stored);
  record_.end_phase(index, static_cast<record::PhaseOutcome>(end.outcome), end.error);
  {
    const std::lock_guard lock(mutex_);
    status_.stored += end.losses.stored;
    status_.phases[index].outcome = end.outcome;
    status_.phases[index].error = end.error;
    if (end.outcome != PhaseOutcome::skipped) pools_[index].clear();
  }
  if (went_wrong(end.outcome)) print_message(describe(status_.phases[index]));
}

void Progress::add_failures(std::size_t index, const std::vector<TaskInfo>& tasks) {
  for (const TaskInfo& task : tasks) record_.count_task(record::Fate::failed, task.name, task.site);
  PhaseStatus& phase = status_.phases[index];
  {
    const std::lock_guard lock(mutex_);
    status_.failed.insert(status_.failed.end(), tasks.begin(), tasks.end());
    if (phase.outcome != PhaseOutcome::completed) return;
    phase.error = std::to_string(tasks.size()) + " of its tasks failed";
    phase.outcome = PhaseOutcome::failed;
  }
  record_.fail_ended_phase(index, phase.error);
  print_message(describe(phase));
}

std::string Progress::finish() {
  std::string summary = summary_of(status_);
  {
    const std::lock_guard lock(mutex_);
    status_.state = summary.empty() ? ShutdownState::completed : ShutdownState::partly_failed;
  }
  record_.finish(summary.empty() ? record::ShutdownStatus::completed : record::ShutdownStatus::partly_failed);
  systemd_.status(summary.empty() ? "the shutdown has completed" : std::string(record::cut(summary, 1024)));
  if (!summary.empty()) print_message(summary);
  return summary;
}

ShutdownStatus Progress::status() const {
  const std::lock_guard lock(mutex_);
  ShutdownStatus status = status_;
  if (status.state == ShutdownState::running && trigger_.fired_at()) {
    const bool is_draining =
        std::ranges::any_of(pools_, [](const auto& pools) { return std::ranges::any_of(pools, has_queue); });
    status.state = is_draining ? ShutdownState::draining : ShutdownState::waiting;
  }
  return status;
}

}  // namespace poolstat::service
