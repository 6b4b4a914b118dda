#include "capture/thread_sample.hpp"

namespace poolstat::capture {

std::optional<ThreadSample> sample_thread(const Proc& proc, Pid tid) {
  // The schedule comes first: has_not_run() reads it last, so that the two enclose all else.
  ThreadSample sample{.tid = tid, .schedule = parse_schedstat(proc.read(tid, "schedstat"))};
  sample.call = parse_syscall(proc.read(tid, "syscall"));
  auto stat = proc.stat(tid);
  if (!stat) return std::nullopt;
  sample.stat = std::move(*stat);
  if (sample.stat.state == model::ThreadState::ended || (sample.call && sample.call->pc == 0)) sample.call.reset();
  if (sample.stat.state != model::ThreadState::running) sample.last_run = parse_last_run(proc.read(tid, "sched"));
  sample.at = Clock::now();
  return sample;
}

bool has_not_run(const Proc& proc, const ThreadSample& sample) {
  return sample.call && parse_syscall(proc.read(sample.tid, "syscall")) == sample.call &&
         parse_schedstat(proc.read(sample.tid, "schedstat")) == sample.schedule;
}

Transfers read_transfers(const Proc& proc, Pid tid) {
  const std::string text = proc.read(tid, "io");
  const auto count = [&](std::string_view key) { return parse_number(field(text, key)).value_or(0); };
  return {
      .read = count("rchar"), .written = count("wchar"), .write_calls = count("syscw"), .stored = count("write_bytes")};
}

}  // namespace poolstat::capture
