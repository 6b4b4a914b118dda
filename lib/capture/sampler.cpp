#include "capture/sampler.hpp"

#include <atomic>
#include <future>
#include <utility>

#include "capture/waits/call_wait.hpp"
#include "capture/waits/live_threads.hpp"

namespace poolstat::capture {
namespace {

using model::ThreadState;

// True if the thread's call restarts after a ptrace stop with no visible effect. Other calls fail with EINTR, or look
// their descriptor up again and may find another file.
bool restarts_unnoticed(const InspectedThread& thread) {
  const std::string& call = thread.wait.call;
  return thread.sample.stat.state == ThreadState::sleeping &&
         (call == "futex" || call == "nanosleep" || call == "clock_nanosleep");
}

// Calls `step` with each index, on two threads if there are many. Returns false if the deadline passed first.
bool for_each_index(std::size_t count, Clock::time_point deadline, const std::function<void(std::size_t)>& step) {
  constexpr std::size_t worth_a_thread = 200;
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      if (Clock::now() > deadline) return false;
      step(index);
    }
    return true;
  };
  if (count < worth_a_thread) return take_turns();
  auto other = std::async(std::launch::async, take_turns);
  const bool finished = take_turns();
  return other.get() && finished;
}

}  // namespace

Sampler::Sampler(const Proc& proc, const DebugSearch& search, SystemTables& tables)
    : proc_(proc),
      memory_(proc),
      space_(memory_),
      files_(&proc, &memory_, search),
      symbols_(space_, files_),
      unwinder_(space_, symbols_),
      stacks_(space_, symbols_),
      runtimes_(space_, symbols_, stacks_),
      tables_(tables),
      descriptors_(tables, Clock::now()) {}

ProcessSample Sampler::sample_states(const SampleOptions& options) {
  ProcessSample result;
  // The two readings of the positions closely enclose those of the counts. Otherwise a thread could have written with
  // no file to show for it.
  if (options.edge == WindowEdge::start) result.files = read_file_positions(proc_);
  result.at = Clock::now();
  const std::vector<Pid> tids = proc_.tids();
  result.threads.resize(tids.size());
  result.cut_short = !for_each_index(tids.size(), options.deadline, [&](std::size_t index) {
    auto sample = sample_thread(proc_, tids[index]);
    if (!sample) return;
    if (options.edge != WindowEdge::none) sample->transfers = read_transfers(proc_, sample->tid);
    InspectedThread& thread = result.threads[index];
    thread.sample = std::move(*sample);
    if (options.edge != WindowEdge::none && thread.sample.stat.state == ThreadState::running)
      thread.sleeps = parse_number(field(proc_.read(tids[index], "status"), "voluntary_ctxt_switches"));
  });
  std::erase_if(result.threads, [](const InspectedThread& thread) { return thread.sample.tid == 0; });
  for (InspectedThread& thread : result.threads) {
    if (thread.sample.last_run)
      thread.off_cpu = clocks_.time_since(*thread.sample.last_run, thread.sample.stat.processor, thread.sample.at);
  }
  if (options.edge == WindowEdge::end) result.files = read_file_positions(proc_);
  return result;
}

void Sampler::name_stack(InspectedThread& thread) {
  thread.stack_index = runtimes_.with_frames(
      thread.sample.tid, thread.stack ? std::optional(stacks_.index_of(*thread.stack)) : std::nullopt);
}

void Sampler::decode(InspectedThread& thread, ThreadDirectory& threads) {
  const ThreadSample& sample = thread.sample;
  if (!sample.call || !thread.stack_index) {
    thread.wait = {.kind =
                       sample.stat.state == ThreadState::running ? model::WaitKind::none : model::WaitKind::unknown};
    return;
  }
  const WaitSite site{&proc_, space_, symbols_, threads, sample.tid, *sample.call, stacks_.at(*thread.stack_index)};
  thread.wait = decode_wait(site);
  descriptors_.describe(site, thread.wait);
  if (RuntimeReader* runtime = runtimes_.reader()) runtime->decode(site, thread.wait);
  if (sample.stat.state == ThreadState::uninterruptible) {
    if (std::string function = proc_.read(sample.tid, "wchan"); function != "0")
      thread.wait.kernel_function = std::move(function);
  }
}

ProcessSample Sampler::sample_briefly(const SampleOptions& options) {
  ProcessSample result = sample_states(options);
  descriptors_ = {tables_, options.due_at};
  LiveThreads threads(proc_, space_);
  const model::Stack no_stack;
  for (InspectedThread& thread : result.threads) {
    if (!thread.sample.call) continue;
    const WaitSite site{&proc_, space_, symbols_, threads, thread.sample.tid, *thread.sample.call, no_stack};
    thread.wait = decode_wait(site);
    descriptors_.describe(site, thread.wait);
    thread.unchanged_during_sample = has_not_run(proc_, thread.sample);
  }
  return result;
}

// Reading debug information takes as long as sampling a thousand threads, and the two have nothing in common.
void Sampler::load_debug_information(const StackSource& source) {
  const auto any_thread = sample_thread(proc_, proc_.live_tid());
  space_.set_mappings(parse_maps(proc_.read("maps")));
  if (any_thread && any_thread->call) stacks_.index_of(unwind_waiting(source, *any_thread->call));
}

ProcessSample Sampler::sample_fully(const SampleOptions& options) {
  const StackSource source{proc_, space_, unwinder_, options.deadline};
  auto loading = std::async(std::launch::async, [&] { load_debug_information(source); });
  ProcessSample result = sample_states(options);
  options.on_progress(result);
  loading.get();

  const auto each_thread = [&](const auto& step) {
    for (InspectedThread& thread : result.threads) {
      if (Clock::now() > options.deadline) result.cut_short = true;
      if (result.cut_short) return;
      step(thread);
    }
  };
  LiveThreads threads(proc_, space_);
  bool mappings_renewed = false;  // They are read again at most once, for threads that have started since.
  descriptors_ = {tables_, options.due_at};
  runtimes_.begin_sample(threads);

  each_thread([&](InspectedThread& thread) {
    const auto& call = thread.sample.call;
    if (call && (space_.mapping_at(call->sp) == nullptr || !space_.is_code(call->pc)) &&
        !std::exchange(mappings_renewed, true)) {
      space_.set_mappings(parse_maps(proc_.read("maps")));
    }
    if (call) thread.stack = unwind_waiting(source, *call);
    name_stack(thread);
  });
  options.on_progress(result);
  each_thread([&](InspectedThread& thread) { decode(thread, threads); });

  // Every thread was sampled before any wait was read, and is checked after all were. So the waits of those that have
  // not run, and the owners that they name, were all true at one instant.
  const auto is_unchanged = options.edge == WindowEdge::none ? has_not_been_scheduled : has_not_run;
  result.cut_short =
      result.cut_short || !for_each_index(result.threads.size(), options.deadline, [&](std::size_t index) {
        result.threads[index].unchanged_during_sample = is_unchanged(proc_, result.threads[index].sample);
      });
  std::vector<SampledThread*> moving;
  each_thread([&](InspectedThread& thread) {
    if (!thread.unchanged_during_sample && thread.sample.stat.state != ThreadState::ended) moving.push_back(&thread);
  });
  if (!moving.empty()) {
    space_.set_mappings(parse_maps(proc_.read("maps")));
    take_moving_stacks(source, moving, options.may_stop);
  }

  each_thread([&](InspectedThread& thread) {
    if (!thread.unchanged_during_sample) {
      thread.off_cpu.reset();
      name_stack(thread);
      decode(thread, threads);
      // The thread may have left the call, and closed the descriptor itself, since it was sampled.
      for (model::Descriptor& descriptor : thread.wait.descriptors) {
        if (descriptor.kind == model::DescriptorKind::closed) descriptor.kind = model::DescriptorKind::unknown;
      }
    } else if (options.may_stop && thread.stack && thread.stack->lacks_register && restarts_unnoticed(thread)) {
      retake_with_stop(source, thread);
      name_stack(thread);
      decode(thread, threads);  // The kind of a wait depends on the function that the program called.
    }
  });
  std::erase_if(result.threads, [&](const InspectedThread& thread) {
    return thread.sample.stat.state == ThreadState::ended && thread.sample.tid != proc_.pid();
  });
  result.unknowns = files_.unknowns();
  if (RuntimeReader* runtime = runtimes_.reader()) {
    result.runtime = runtime->describe(options.edge == WindowEdge::end, result.unknowns);
    for (InspectedThread& thread : result.threads)
      thread.identity = runtime->identity_of(thread.sample.tid).value_or(ThreadIdentity{});
  }
  return result;
}

std::optional<InspectedThread> Sampler::sample_one(Pid tid, bool may_stop) {
  auto sample = sample_thread(proc_, tid);
  if (!sample) return std::nullopt;
  InspectedThread thread;
  thread.sample = std::move(*sample);
  if (thread.sample.call && space_.is_code(thread.sample.call->pc)) {
    thread.stack = unwind_waiting(stack_source(), *thread.sample.call);
    if (thread.sample.last_run)
      thread.off_cpu = clocks_.time_since(*thread.sample.last_run, thread.sample.stat.processor, thread.sample.at);
  } else if (may_stop) {
    take_moving_stacks(stack_source(), std::array<SampledThread*, 1>{&thread}, true);
  }
  if (!thread.stack) return std::nullopt;
  name_stack(thread);
  LiveThreads threads(proc_, space_);
  decode(thread, threads);
  return thread;
}

std::optional<model::WaitSample> Sampler::sample_wait(Pid tid) {
  InspectedThread thread;
  thread.sample = {.tid = tid, .stat = {.state = ThreadState::sleeping}};
  thread.sample.schedule = parse_schedstat(proc_.read(tid, "schedstat"));
  thread.sample.call = parse_syscall(proc_.read(tid, "syscall"));
  const auto& call = thread.sample.call;
  if (!call || call->number < 0 || !space_.is_code(call->pc)) return std::nullopt;
  thread.stack = unwind_waiting(stack_source(), *call);
  if (!has_not_run(proc_, thread.sample)) return std::nullopt;
  name_stack(thread);
  LiveThreads threads(proc_, space_);
  decode(thread, threads);
  if (!has_not_run(proc_, thread.sample)) return std::nullopt;
  return model::WaitSample{.stack = *thread.stack_index, .wait = std::move(thread.wait)};
}

}  // namespace poolstat::capture
