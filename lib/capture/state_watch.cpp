#include "capture/state_watch.hpp"

#include <thread>

#include "capture/procfs/files.hpp"

namespace poolstat::capture {
namespace {

using namespace std::chrono_literals;

constexpr int readings_in_a_window = 6;
constexpr std::size_t readings_kept = 64;
constexpr Span longest_stopped_sleep = 5s;  // A thread that sleeps for longer counts as blocked, and is left alone.

bool has_same_clocks(const Proc& proc) { return read_link(proc.path("ns/time")) == read_link("/proc/self/ns/time"); }

// The thread's frames are in the lowest pages of its stack.
void copy_stack(AddressSpace& space, Address sp, CachedMemory& memory) {
  constexpr std::uint64_t most_bytes = std::uint64_t{32} << 10U;
  const Mapping* mapping = space.mapping_at(sp);
  const Address start = sp / CachedMemory::page_size * CachedMemory::page_size;
  if (mapping != nullptr)
    memory.preload(start, space.memory().read_array<std::byte>(start, std::min(mapping->end - start, most_bytes)));
}

}  // namespace

bool StateWatch::Followed::is_worth_reading() const {
  constexpr int miss_limit = 3;
  // A loop's first round may call a function that the dynamic loader has not bound yet, so one reading is too few.
  return latest ? !trends.empty() || latest->lacks_register || readings < 2 : misses < miss_limit;
}

StateWatch::StateWatch(Sampler& sampler, const ProcessSample& first, const Options& options)
    : sampler_(sampler),
      source_(sampler.stack_source()),
      options_(options),
      reader_(source_.space, sampler.symbols(), source_.unwinder, has_same_clocks(source_.proc)) {
  choose(first);
  for (const InspectedThread& thread : first.threads) {
    if (std::ranges::count(chosen_.all, thread.sample.tid) > 0)
      followed_[thread.sample.tid].runs_at_start = thread.sample.schedule.runs;
  }
}

void StateWatch::choose(const ProcessSample& sample) {
  std::vector<ThreadSummary> summaries;
  summaries.reserve(sample.threads.size());
  for (const InspectedThread& thread : sample.threads) {
    // A thread that was running at the first sample has no stack yet.
    const bool is_running = thread.sample.stat.state == model::ThreadState::running;
    std::optional<std::size_t> stack = is_running ? thread.stack_index.value_or(SIZE_MAX) : thread.stack_index;
    if (!sampler_.runtimes().has_native_state(thread.sample.tid, thread.stack_index)) stack.reset();
    summaries.push_back({thread.sample.tid, stack, &thread.wait});
  }
  chosen_ = choose_threads(source_.proc.pid(), summaries);
}

void StateWatch::read_if_due(Clock::time_point end) {
  const auto now = Clock::now();
  const Span interval = options_.window / readings_in_a_window;
  if (now < due_at_ || (due_at_ != started_at_ && end - now < interval / 2)) return;
  if (RuntimeReader* runtime = sampler_.runtimes().reader()) runtime->read_progress();
  if (std::ranges::any_of(chosen_.all, [&](Pid tid) { return followed_[tid].is_worth_reading(); })) read(nullptr);
  due_at_ = std::max(now + interval, Clock::now() + (Clock::now() - now));
}

void StateWatch::note_stop(const InspectedThread& thread, bool is_last) {
  Stops& stops = stops_[thread.sample.tid];
  stops.longest = std::max(stops.longest, thread.copy->pause);
  if (!is_last && thread.sample.call) stops.wakeups_caused += 2;  // One to stop, and one to sleep again.
}

// The stop must land in the wait. If it came just after, it could cut a large write short.
bool StateWatch::stop_in_wait(InspectedThread& thread, bool is_last) {
  const model::Wait& wait = thread.wait;
  const Pid tid = thread.sample.tid;
  const auto length = wait.timeout ? wait.timeout : wait.time_left;
  // Until the thread has woken by itself, a stop would make it seem to have.
  const bool has_woken = thread.sample.schedule.runs != followed_[tid].runs_at_start;
  const bool is_short_sleep =
      wait.kind == model::WaitKind::sleep && length && *length <= longest_stopped_sleep && (has_woken || is_last);
  const bool is_nameless_futex = wait.kind == model::WaitKind::futex && is_last && !followed_[tid].latest->state.object;
  const bool has_unread_predicate = wait.kind == model::WaitKind::condition && is_last &&
                                    followed_[tid].latest->state.if_woken == model::IfWoken::unknown;
  if (!is_short_sleep && !is_nameless_futex && !has_unread_predicate) return false;
  constexpr std::uint64_t small_write = 512;
  const Transfers transfers = read_transfers(source_.proc, tid);
  const bool ends_soon = is_short_sleep && wait.time_left.value_or(*length - thread.off_cpu.value_or(*length)) < 5ms;
  if (ends_soon && transfers.written > transfers.write_calls * small_write) return false;
  retake_with_stop(source_, thread);
  return thread.copy != nullptr;
}

// Whether the main thread waits, in the end, for a lock that records no owner and that no thread is seen to release.
bool StateWatch::lacks_holder(const ProcessSample& last) {
  return std::ranges::any_of(last.threads, [&](const InspectedThread& thread) {
    if (!chosen_.awaited.contains(thread.sample.tid) || thread.wait.owner) return false;
    const auto& reading = followed_[thread.sample.tid].latest;
    if (!reading || !reading->state.object) return false;
    const model::ObjectKind kind = reading->state.object->kind;
    const bool is_lock =
        kind == model::ObjectKind::mutex || kind == model::ObjectKind::rwlock || kind == model::ObjectKind::spin_lock;
    return is_lock && std::ranges::all_of(reading->state.ties,
                                          [](const model::Tie& tie) { return tie.kind == model::TieKind::shares; });
  });
}

// The lock's address may be in a register that the holder's sleep has not saved. A long sleep restarts unnoticed.
bool StateWatch::may_hold_lock(const InspectedThread& thread) const {
  const model::Wait& wait = thread.wait;
  const auto length = wait.timeout ? wait.timeout : wait.time_left;
  return seeks_holder_ && wait.kind == model::WaitKind::sleep && length && thread.off_cpu &&
         wait.time_left.value_or(*length - *thread.off_cpu) > 1s;
}

std::optional<ThreadToRead> StateWatch::prepare(Pid tid, const ProcessSample* last, CachedMemory& memory) {
  Followed& followed = followed_[tid];
  const bool wants_loops = last != nullptr || followed.is_worth_reading();
  const bool may_stop = options_.may_stop && wants_loops && (chosen_.awaited.contains(tid) || tied_.contains(tid));
  // Only the last reading finds who writes a thread's variables. On a crowded machine the thread may be waiting for a
  // processor just then, so one that could be read before gets more attempts.
  constexpr int quick_attempts = 3, last_attempts = 24;
  const int attempts = last != nullptr && followed.latest ? last_attempts : quick_attempts;
  for (int attempt = 1; attempt <= attempts; ++attempt) {
    if (attempt > quick_attempts + 1) std::this_thread::sleep_for(1ms);
    std::optional<InspectedThread> thread;
    if (last != nullptr) {
      const auto seen =
          std::ranges::find(last->threads, tid, [](const InspectedThread& one) { return one.sample.tid; });
      if (seen != last->threads.end() && seen->copy && (!seen->sample.call || seen->unchanged_during_sample))
        thread = *seen;
    }
    if (!thread) {
      thread = sampler_.sample_one(tid, may_stop && attempt == quick_attempts);
      if (thread && thread->copy) note_stop(*thread, last != nullptr);
    }
    if (!thread) continue;
    if (!thread->copy && may_stop && followed.needs_stop && stop_in_wait(*thread, last != nullptr))
      note_stop(*thread, last != nullptr);
    if (!thread->copy && may_hold_lock(*thread)) {
      retake_with_stop(source_, *thread);
      if (thread->copy) note_stop(*thread, true);
    }
    if (thread->copy) {
      memory.preload(thread->copy->stack_start, thread->copy->stack);
      return ThreadToRead{tid, thread->wait, thread->copy->registers, wants_loops};
    }
    if (!thread->sample.call) continue;
    copy_stack(source_.space, thread->sample.call->sp, memory);
    if (has_not_run(source_.proc, thread->sample))
      return ThreadToRead{tid, thread->wait, processor::registers_of(*thread->sample.call), wants_loops};
  }
  ++followed.misses;
  return std::nullopt;
}

void StateWatch::read(const ProcessSample* last) {
  CachedMemory memory(source_.space.memory());
  std::vector<ThreadToRead> threads;
  const Span at = Clock::now() - started_at_;
  for (const Pid tid : chosen_.all) {
    if (auto thread = prepare(tid, last, memory)) threads.push_back(std::move(*thread));
  }
  using Depth = StateReader::Depth;
  const Depth depth = last != nullptr ? Depth::everything : due_at_ == started_at_ ? Depth::ties : Depth::loops;
  for (ThreadReading& reading : reader_.read(threads, memory, depth)) add(std::move(reading), at);
  if (depth == Depth::ties) add_tied_threads();
}

// The main thread also waits for the threads that would end its wait, or that of a thread which it waits for.
void StateWatch::add_tied_threads() {
  for (std::vector<Pid> pending(chosen_.awaited.begin(), chosen_.awaited.end()); !pending.empty();) {
    const auto& reading = followed_[pending.back()].latest;
    pending.pop_back();
    for (const model::Tie& tie : reading ? reading->state.ties : std::vector<model::Tie>()) {
      if (tie.kind != model::TieKind::shares && tied_.insert(tie.tid).second) pending.push_back(tie.tid);
    }
  }
}

// On a crowded machine the window may have had room for too few readings to show a trend.
void StateWatch::add_missing_points() {
  constexpr int readings_needed = 5, most_added = 3;
  constexpr Span pause = 60ms;
  for (int added = 0; added < most_added; ++added) {
    std::vector<Pid> lacking;
    for (const auto& [tid, followed] : followed_) {
      const bool has_run = parse_schedstat(source_.proc.read(tid, "schedstat")).runs != followed.runs_at_start;
      if (followed.latest && followed.is_worth_reading() && followed.readings < readings_needed && has_run)
        lacking.push_back(tid);
    }
    if (lacking.empty()) return;
    std::this_thread::sleep_for(pause);
    CachedMemory memory(source_.space.memory());
    std::vector<ThreadToRead> threads;
    const Span at = Clock::now() - started_at_;
    for (const Pid tid : lacking) {
      if (auto thread = prepare(tid, nullptr, memory)) threads.push_back(std::move(*thread));
    }
    for (const ThreadReading& reading : reader_.read(threads, memory, StateReader::Depth::loops))
      add_points(reading, at);
  }
}

void StateWatch::add_points(const ThreadReading& reading, Span at) {
  Followed& followed = followed_[reading.state.tid];
  ++followed.readings;
  followed.needs_stop = followed.needs_stop || reading.lacks_register;
  for (const TrendPoint& point : reading.points) {
    model::Trend& trend = followed.trends.try_emplace(point.branch, point.trend).first->second;
    if (trend.readings.size() < readings_kept && (trend.readings.empty() || trend.readings.back().at != at))
      trend.readings.push_back({at, point.left});
  }
}

void StateWatch::add(ThreadReading reading, Span at) {
  add_points(reading, at);
  Followed& followed = followed_[reading.state.tid];
  if (!followed.first) followed.first = reading;
  for (const model::Variable& variable : reading.state.variables) {
    const auto& earlier = followed.first->state.variables;
    const auto before = std::ranges::find(earlier, variable.name, &model::Variable::name);
    if (before != earlier.end() && before->value != variable.value) followed.changed.insert(variable.name);
  }
  followed.latest = std::move(reading);
}

std::vector<model::ProgramState> StateWatch::finish(const ProcessSample& last) {
  source_.space.set_mappings(parse_maps(source_.proc.read("maps")));
  choose(last);
  read(&last);
  seeks_holder_ = options_.may_stop && lacks_holder(last);
  if (seeks_holder_) read(&last);
  seeks_holder_ = false;
  add_missing_points();
  std::vector<model::ProgramState> states;
  if (RuntimeReader* runtime = sampler_.runtimes().reader()) {
    runtime->read_progress();
    states = runtime->take_states();
    std::erase_if(states,
                  [&](const model::ProgramState& state) { return std::ranges::count(chosen_.all, state.tid) > 0; });
  }
  for (const Pid tid : chosen_.all) {
    Followed& followed = followed_[tid];
    if (!followed.latest) continue;
    model::ProgramState& state = states.emplace_back(std::move(followed.latest->state));
    for (auto& [branch, trend] : followed.trends) {
      const bool has_fallen = trend.readings.back().left < trend.readings.front().left;
      // A register that a loop's exit tests may have another use inside the loop, so two readings prove nothing.
      if (trend.is_relative ? has_fallen && trend.readings.size() > 2
                            : has_fallen || trend.kind < model::TrendKind::nearby_items)
        state.trends.push_back(std::move(trend));
    }
    for (model::Variable& variable : state.variables) variable.changed = followed.changed.contains(variable.name);
    // In any healthy hand-over the condition is true for a moment before the thread wakes.
    // If it took a stop to read the condition, there is only the last reading to go by.
    const model::IfWoken at_first = followed.first->state.if_woken;
    const bool was_unreadable = followed.needs_stop && at_first == model::IfWoken::unknown;
    if (state.if_woken == model::IfWoken::goes_on && at_first != state.if_woken && !was_unreadable)
      state.if_woken = model::IfWoken::unknown;
  }
  return states;
}

}  // namespace poolstat::capture
