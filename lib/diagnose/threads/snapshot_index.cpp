#include "diagnose/threads/snapshot_index.hpp"

#include <algorithm>
#include <tuple>

#include "diagnose/threads/loops.hpp"
#include "diagnose/threads/variables.hpp"

namespace poolstat::diagnose {
namespace {

using model::Frame;
using model::WaitKind;
using model::WaitSample;

constexpr std::uint64_t futex_word = 4;  // A condition variable has two futex words, side by side.

// How many frames, counted from the outermost, are in the same functions in both stacks.
std::size_t shared_depth(const std::vector<Frame>& one, const std::vector<Frame>& other) {
  const auto same_function = [](const Frame& left, const Frame& right) {
    return left.function == right.function && left.function_offset == right.function_offset;
  };
  return std::mismatch(one.rbegin(), one.rend(), other.rbegin(), other.rend(), same_function).first - one.rbegin();
}

// The offsets of a stack's frames from the outermost inwards, which are the same in every run of a program.
std::vector<std::uint64_t> call_path(const std::vector<Frame>& frames) {
  std::vector<std::uint64_t> path;
  std::transform(frames.rbegin(), frames.rend(), std::back_inserter(path),
                 [](const Frame& frame) { return frame.offset; });
  return path;
}

// While the GIL changes hands, a thread that waits for it is only queuing for its turn, as it might for a CPU.
void count_turns_at_the_gil_as_running(Thread& thread, const model::Process& process) {
  const auto held_for = process.runtime ? process.runtime->lock_held_for : std::nullopt;
  if (!held_for || *held_for >= process.window / 2 || !thread.activity) return;
  const auto wants_the_gil = [](const model::Wait& wait) { return wait.name == model::interpreter_lock_name; };
  std::uint64_t all = 0, turns = 0;
  for (const WaitSample& seen : thread.waits_seen) {
    all += seen.count;
    turns += wants_the_gil(seen.wait) ? seen.count : 0;
  }
  std::erase_if(thread.waits_seen, [&](const WaitSample& seen) { return wants_the_gil(seen.wait); });
  const Span asleep = process.window - std::clamp(thread.activity->runnable, Span::zero(), process.window);
  const auto queued = std::chrono::duration_cast<Span>(
      asleep * (static_cast<double>(turns) / static_cast<double>(all + (all == 0 ? 1 : 0))));
  thread.activity->runnable = process.window - asleep + queued;
  if (!wants_the_gil(thread.wait)) return;
  thread.wait = {.kind = WaitKind::none};
  thread.state = model::ThreadState::running;
}

const record::Pool* find_pool(const std::vector<record::Pool>& pools, record::PoolId id) {
  const auto found = std::ranges::find(pools, id, &record::Pool::id);
  return found != pools.end() ? &*found : nullptr;
}

}  // namespace

SnapshotIndex::SnapshotIndex(model::Snapshot snapshot, bool exiting)
    : snapshot_(std::move(snapshot)), exiting_(exiting) {
  std::ranges::transform(snapshot_.stacks, std::back_inserter(facts_), classify_frames);
  for (model::Process& process : snapshot_.processes) {
    processes_.try_emplace(process.pid, &process);
    std::map<Pid, const model::ProgramState*> states;
    for (model::ProgramState& state : process.states) {
      forget_private_state(state);
      states[state.tid] = &state;
    }
    for (Thread& thread : process.threads) {
      Details& details = details_[&thread] = {
          .process = &process, .place = facts(thread).place, .collected = count_collected(thread, process)};
      count_turns_at_the_gil_as_running(thread, process);
      const bool in_untimed_wait = thread.unchanged_during_sample && !thread.wait.timed.value_or(false);
      describe_loop(thread, details);
      if (const auto found = states.find(thread.tid); found != states.end()) details.state = found->second;
      details.wait = resolve_wait(thread, process, facts(thread), object(thread));
      if (is_opaque(thread)) details.wait = {};
      if (thread.wait.owner) waiters_by_owner_.emplace(thread.wait.owner->tid, &thread);
      details.began_wait_late = in_untimed_wait && !details.wait.lasted && !is_opaque(thread);
      threads_[thread.tid] = &thread;
      if (thread.wait.address != 0) waiters_.emplace(std::pair(thread.pid, thread.wait.address), &thread);
      for (const record::Task& task : thread.slot.tasks) running_[{thread.pid, task.id}] = &thread;
    }
    find_idle_threads(process);
  }
}

// Of a loop's waits a sleep stands for the loop best, since it shows that the loop polls. After that, any fixed order
// will do.
void SnapshotIndex::describe_loop(Thread& thread, Details& details) {
  const model::Process& process = *details.process;
  const std::vector<const WaitSample*> waits = regular_waits(thread);
  // An earlier sample may be of another task than the one that the flight record names.
  const bool changed_task = !thread.slot.tasks.empty() && -thread.slot.tasks.back().started_at < process.window;
  const bool may_loop = !is_stopped(thread) && thread.state != model::ThreadState::ended;
  if (waits.empty() || changed_task || !may_loop || is_spinning(thread, process.window) || details.collected > 0) {
    return;
  }
  const WaitSample& chosen = **std::ranges::min_element(waits, {}, [&](const WaitSample* seen) {
    return std::pair(seen->wait.kind != WaitKind::sleep, call_path(snapshot_.stacks.at(seen->stack).frames));
  });
  if (thread.stack != chosen.stack || thread.wait.kind != chosen.wait.kind) {
    thread.stack = chosen.stack;
    thread.wait = chosen.wait;
    thread.state = model::ThreadState::sleeping;
    thread.off_cpu.reset();
    thread.unchanged_during_sample = false;
  }

  const std::vector<Frame>& stack = frames(thread);
  std::size_t depth = stack.size();
  for (const WaitSample* seen : waits)
    depth = std::min(depth, shared_depth(stack, snapshot_.stacks.at(seen->stack).frames));
  const auto holder = std::find_if(stack.end() - static_cast<std::ptrdiff_t>(depth), stack.end(),
                                   [](const Frame& frame) { return frame.application; });
  details.place = holder != stack.end() ? std::optional<std::size_t>(holder - stack.begin()) : facts(thread).place;
}

void SnapshotIndex::find_idle_threads(const model::Process& process) {
  // The workers of a hand-written pool show themselves by waiting with the same stack on the same object.
  const auto stack_and_object = [](const Thread& thread) {
    return std::pair(thread.stack, thread.wait.address / (4 * futex_word));
  };
  std::map<std::pair<std::optional<std::size_t>, std::uint64_t>, int> alike;
  for (const Thread& thread : process.threads) ++alike[stack_and_object(thread)];

  for (const Thread& thread : process.threads) {
    const WaitKind kind = wait(thread).kind;
    const StackFacts& stack = facts(thread);
    const bool may_rest = thread.state == model::ThreadState::sleeping || thread.state == model::ThreadState::unknown;
    if (!thread.slot.tasks.empty() || !thread.slot.locks.empty() || wait(thread).recorded != nullptr || stack.locking ||
        !stack.contexts.empty() || !may_rest) {
      continue;
    }
    const bool parked = is_event(kind) && kind != WaitKind::future && kind != WaitKind::barrier;
    const bool resting = parked || kind == WaitKind::poll || kind == WaitKind::signal || kind == WaitKind::sleep;
    const bool library_worker =
        resting && (stack.idle || stack.runs_only_library_code() || (thread.daemon == true && !stack.own_frame));
    const bool own_worker =
        parked && thread.wait.address != 0 && stack.task_runners.empty() && alike[stack_and_object(thread)] > 1;
    const bool our_thread = (stack.library == "poolstat" || thread.slot.worker_of != 0) && !stack.own_frame;
    details_.at(&thread).idle = library_worker || own_worker || our_thread;
  }
}

const record::Lifecycle* SnapshotIndex::shutdown_under_way() const {
  const auto& recording = target().recording;
  return recording && recording->lifecycle && recording->lifecycle->began_at ? &*recording->lifecycle : nullptr;
}

std::vector<const model::Process*> SnapshotIndex::subjects() const {
  std::vector<const model::Process*> subjects;
  for (const model::Process& process : snapshot_.processes) {
    if (&process == &target() || process.must_exit) subjects.push_back(&process);
  }
  return subjects;
}

const model::Process* SnapshotIndex::process(Pid pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() ? found->second : nullptr;
}

const Thread* SnapshotIndex::thread(Pid tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() ? found->second : nullptr;
}

const std::vector<Frame>& SnapshotIndex::frames(const Thread& thread) const {
  static const std::vector<Frame> none;
  return thread.stack ? snapshot_.stacks.at(*thread.stack).frames : none;
}

const StackFacts& SnapshotIndex::facts(const Thread& thread) const {
  static const StackFacts none;
  return thread.stack ? facts_.at(*thread.stack) : none;
}

Language SnapshotIndex::language(const Thread& thread) const {
  const StackFacts& stack = facts(thread);
  const auto& runtime = process_of(thread).runtime;
  if (!runtime || stack.language != Language::native || stack.own_frame) return stack.language;
  if (thread.stack && std::ranges::count(frames(thread), model::FrameKind::runtime, &Frame::kind) == 0)
    return Language::native;
  switch (runtime->kind) {
    case model::RuntimeKind::python: return Language::python;
    case model::RuntimeKind::jvm: return Language::java;
    case model::RuntimeKind::node: return Language::javascript;
    case model::RuntimeKind::go: return Language::go;
    case model::RuntimeKind::unknown: break;
  }
  return Language::native;
}

// Go polls its sockets and pipes for all goroutines at once. A call that blocks a whole thread is one goroutine's own.
bool SnapshotIndex::is_opaque(const Thread& thread) const {
  const bool is_held_from_outside = thread.wait.kind == WaitKind::write || thread.wait.kind == WaitKind::file_lock ||
                                    thread.state == model::ThreadState::uninterruptible;
  return language(thread) == Language::go &&
         !(is_held_from_outside && thread.activity && thread.activity->wakeups == 0);
}

const Frame* SnapshotIndex::place(const Thread& thread) const {
  const auto index = details_.at(&thread).place;
  return index ? &frames(thread).at(*index) : nullptr;
}

bool SnapshotIndex::is_state_of_wait(const Thread& thread) const {
  const model::ProgramState* read = state(thread);
  return read != nullptr && read->wait_address + futex_word - thread.wait.address <= 2 * futex_word;
}

const model::WaitedObject* SnapshotIndex::object(const Thread& thread) const {
  return is_state_of_wait(thread) && state(thread)->object ? &*state(thread)->object : nullptr;
}

Threads SnapshotIndex::direct_waiters_for(const Thread& thread) const {
  Threads waiters;
  for (auto [next, end] = waiters_by_owner_.equal_range(thread.tid); next != end; ++next)
    waiters.push_back(next->second);
  return waiters;
}

Threads SnapshotIndex::fellow_waiters(const Thread& thread) const {
  Threads fellows;
  const std::uint64_t address = thread.wait.address;
  const std::uint64_t slack = thread.wait.kind == WaitKind::condition ? futex_word : 0;
  if (address <= slack || address + slack < address) return fellows;
  const auto last = waiters_.upper_bound({thread.pid, address + slack});
  for (auto next = waiters_.lower_bound({thread.pid, address - slack}); next != last; ++next) {
    if (next->second != &thread) fellows.push_back(next->second);
  }
  return fellows;
}

bool SnapshotIndex::comes_before(const Thread& one, const Thread& other) const {
  const auto key = [&](const Thread& thread) {
    const Frame* frame = place(thread);
    const model::Wait& waited = thread.wait;
    return std::tuple(thread.slot.tasks.empty() ? std::string_view() : thread.slot.tasks.back().name,
                      frame != nullptr ? frame->function : std::string_view(), frame != nullptr ? frame->offset : 0,
                      std::string_view(facts(thread).entry), std::string_view(waited.name),
                      waited.descriptors.empty() ? -1 : waited.descriptors.front().number,
                      std::string_view(thread.name), waited.address, thread.tid);
  };
  return key(one) < key(other);
}

void SnapshotIndex::sort(Threads& threads) const {
  std::ranges::sort(threads, [&](const Thread* one, const Thread* other) { return comes_before(*one, *other); });
}

const std::vector<record::Pool>& SnapshotIndex::pools(Pid pid) const {
  static const std::vector<record::Pool> none;
  const model::Process* owner = process(pid);
  return owner != nullptr && owner->recording ? owner->recording->pools : none;
}

const record::Pool* SnapshotIndex::pool(Pid pid, record::PoolId id) const { return find_pool(pools(pid), id); }

const record::Pool* SnapshotIndex::pool_at_window_start(Pid pid, record::PoolId id) const {
  const auto& earlier = process(pid)->earlier_recording;
  return earlier ? find_pool(earlier->pools, id) : nullptr;
}

Threads SnapshotIndex::workers_of(Pid pid, const record::Pool& pool) const {
  Threads workers;
  for (const Thread& thread : process(pid)->threads) {
    if (thread.slot.worker_of == pool.id) workers.push_back(&thread);
  }
  return workers;
}

std::uint64_t SnapshotIndex::count_named_tasks(Pid pid, const record::Pool& pool) const {
  std::uint64_t named = 0;
  for (const Thread& thread : process(pid)->threads)
    named += std::ranges::count(thread.slot.tasks, pool.id, &record::Task::pool);
  return named;
}

const Thread* SnapshotIndex::thread_running(Pid pid, record::TaskId id) const {
  const auto found = running_.find({pid, id});
  return found != running_.end() ? found->second : nullptr;
}

const record::Task* unanswered_stop(const Thread& thread) {
  const auto& tasks = thread.slot.tasks;
  const auto found = std::find_if(tasks.rbegin(), tasks.rend(), [&](const record::Task& task) {
    return task.stop_requested_at &&
           ((thread.died && !task.stop_seen_at) || -task.stop_seen_at.value_or(*task.stop_requested_at) > stop_grace);
  });
  return found != tasks.rend() ? &*found : nullptr;
}

TermFate fate_of_sigterm(const model::Process& process) {
  // A stopped process keeps every signal pending, so nothing can be told of it.
  if (!process.term_signal || std::ranges::any_of(process.threads, is_stopped)) return TermFate::takes_effect;
  const model::TermSignal& term = *process.term_signal;
  if (term.pending && term.blocked) return TermFate::stays_pending;
  // While a thread is in sigwait, the signals that it waits for show as not blocked.
  const bool may_be_fetched = term.blocked || std::ranges::any_of(process.threads, [](const Thread& thread) {
                                return thread.wait.call == "rt_sigtimedwait";
                              });
  if (may_be_fetched) return TermFate::takes_effect;
  if (term.ignored) return TermFate::ignored;
  return process.is_init && !term.caught ? TermFate::discarded_for_init : TermFate::takes_effect;
}

}  // namespace poolstat::diagnose
