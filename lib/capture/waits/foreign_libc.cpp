#include "capture/waits/foreign_libc.hpp"

#include <algorithm>

namespace poolstat::capture {

void withhold_verdict_on_foreign_locks(model::Snapshot& snapshot) {
  // glibc has unwind information for its waits, and a stack through musl is recovered. This has neither.
  const auto is_in_foreign_call = [&](const model::Thread& thread) {
    if (thread.wait.call.empty() || !thread.stack || snapshot.stacks.at(*thread.stack).frames.empty()) return false;
    const model::Stack& stack = snapshot.stacks.at(*thread.stack);
    return stack.frames.front().function_offset == 0 && !stack.recovered;
  };
  model::Process& process = snapshot.processes.front();
  const auto main = std::ranges::find(process.threads, process.pid, &model::Thread::tid);
  const bool is_go = process.runtime && process.runtime->kind == model::RuntimeKind::go;
  if (is_go || process.incomplete || main == process.threads.end() || !is_in_foreign_call(*main)) return;

  for (model::Thread& thread : process.threads) {
    if (thread.wait.call != "futex" || !is_in_foreign_call(thread)) continue;
    thread.wait.kind = model::WaitKind::futex;
    thread.wait.owner.reset();
    process.incomplete = true;
  }
  if (!process.incomplete) return;
  snapshot.unknowns.insert(snapshot.unknowns.begin(),
                           "its threads wait through code that is not known as glibc's or musl's, so their locks "
                           "and joins cannot be read, and their stacks may end early");
}

}  // namespace poolstat::capture
