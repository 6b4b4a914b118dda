#include "diagnose/text/phrases.hpp"

#include <algorithm>

#include "diagnose/text/service_phrases.hpp"
#include "diagnose/text/state_phrases.hpp"
#include "diagnose/threads/services.hpp"

namespace poolstat::diagnose {

using model::ThreadState;

std::string who(const Analysis& analysis, const Thread& thread) {
  const model::Process& process = analysis.process_of(thread);
  if (&process != &analysis.target()) {
    if (thread.tid == thread.pid) return who(process);
    const bool has_own_name = thread.name != process.name;
    return fmt::format("{} ({} in process {}{})", thread.name, thread.tid, thread.pid,
                       has_own_name ? ", " + process.name : "");
  }
  // "main" says little of a server or a script whose source is not at hand.
  const model::Sockets& sockets = process.surroundings.sockets;
  const bool is_service = !process.children.empty() || !sockets.listening.empty() || sockets.count > 0 ||
                          analysis.snapshot().processes.size() > 1;
  const bool has_script = analysis.facts(thread).own_frame && analysis.facts(thread).language == Language::python &&
                          analysis.snapshot().processes.size() == 1;
  if (thread.tid == thread.pid && is_service && !has_script && !process.surroundings.title.empty() &&
      !has_source(analysis, thread))
    return who(process);
  if (thread.tid == thread.pid) return fmt::format("main ({})", thread.tid);
  // A thread that was given no name has that of its process.
  return thread.name == process.name || thread.name.empty() ? fmt::format("thread {}", thread.tid)
                                                            : fmt::format("{} ({})", thread.name, thread.tid);
}

std::string who(const Analysis& analysis, Pid tid) {
  const Thread* thread = analysis.thread(tid);
  return thread != nullptr ? who(analysis, *thread) : fmt::format("thread {}", tid);
}

std::string who(const Analysis& analysis, const Threads& threads) {
  std::vector<std::string> names;
  for (const Thread* thread : threads) names.push_back(who(analysis, *thread));
  return join_list(names);
}

std::string function_of(const Analysis& analysis, const Thread& thread) {
  if (const model::Frame* place = analysis.place(thread)) return model::format_frame(*place);
  return analysis.facts(thread).is_in(model::Context::exit_handlers) ? "exit" : "";
}

record::Site site_of(const Analysis& analysis, const Thread& thread) {
  const model::Frame* place = analysis.place(thread);
  return place != nullptr ? record::Site{place->file, place->line} : record::Site{};
}

std::string where(const Analysis& analysis, const Thread& thread) {
  const std::string function = function_of(analysis, thread);
  const std::string site = model::format_site(site_of(analysis, thread));
  if (function.empty()) return "";
  if ((function == "main" || function == "<module>") && !site.empty()) return " at " + site;
  return site.empty() ? " in " + function : fmt::format(" in {} ({})", function, site);
}

std::string state_of(const Analysis& analysis, const Thread& thread) {
  const ResolvedWait& wait = analysis.wait(thread);
  if (thread.state == ThreadState::ended) return "ended";
  if (is_stopped(thread)) return is_frozen(thread) ? "frozen" : "stopped";
  if (thread.state == ThreadState::unknown && wait.recorded == nullptr)
    return thread.slot.tasks.empty() ? "in no task" : "in a task";
  if (analysis.advances(thread)) return "at work";
  if (analysis.progress(thread) == Progress::spinning) return thread.activity ? "spinning" : "running";
  if (thread.state == ThreadState::running) return "running";
  if (thread.state == ThreadState::uninterruptible) return "held by the kernel";
  if (wait.what == Awaits::time) return "sleeping";
  return is_io(thread.wait.kind) || is_lock(thread.wait.kind) ? "blocked" : "waiting";
}

std::string doing(const Analysis& analysis, const Thread& thread) {
  const std::string function = function_of(analysis, thread);
  return state_of(analysis, thread) + (function.empty() ? "" : " in " + function);
}

std::string introduce(const Analysis& analysis, const Thread& thread) {
  return fmt::format("{}, which is {}{}", subject(analysis, thread), state_of(analysis, thread),
                     where(analysis, thread));
}

std::string subject(const Analysis& analysis, const Thread& thread) {
  if (thread.slot.tasks.empty()) return who(analysis, thread);
  return fmt::format("task \"{}\"", thread.slot.tasks.back().name);
}

std::string ago(record::Time time) { return model::format_duration(-time) + " ago"; }

std::string task_of(const std::string& name, const record::Site& site) {
  const std::string from = model::format_site(site);
  if (from == name) return "task from " + from;
  return fmt::format("task \"{}\"{}", name, from.empty() ? "" : ", from " + from);
}

std::string describe(const record::Task& task) {
  std::string text = task_of(task.name, task.site);
  if (!task.detail.empty()) text += " [" + task.detail + "]";
  if (!task.stop_requested_at) {
    return fmt::format("{}, running for {}{}", text, model::format_duration(-task.started_at),
                       task.is_protected ? ", protected from shutdown" : "");
  }
  text += ", asked to stop " + ago(*task.stop_requested_at);
  if (task.stop_seen_at) return text + ", saw it " + ago(*task.stop_seen_at);
  return text + (task.checks_unwatched ? ", its checks cannot be watched" : ", never checked");
}

std::string describe(const record::TaskGroup& group) {
  return fmt::format("{} x {}", group.count, task_of(group.name, group.site));
}

std::string pool_of(const record::Pool& pool) { return fmt::format("pool \"{}\"", pool.name); }

std::string describe_work(const Analysis& analysis, const Thread& thread) {
  const ThreadProgress& progress = analysis.progress_of(thread);
  if (progress.indices_taken > 0) return "came nearer to the end of its parallel_for";
  if (!progress.transfer && progress.convergence) return "came nearer to the end of its loop";
  if (progress.connections_closed > 0)
    return "closed " + model::format_count(progress.connections_closed, "connection");
  if (progress.started > 0)
    return "started " + model::format_count(progress.started, "further command") + ", with other arguments than before";
  if (!progress.transfer) {
    return fmt::format("saw {} that it waited for end",
                       thread.wait.kind == model::WaitKind::join ? model::format_count(progress.collected, "thread")
                       : progress.collected == 1                 ? "1 child"
                                                                 : fmt::format("{} children", progress.collected));
  }
  const Transfer& transfer = *progress.transfer;
  if (transfer.connections != nullptr)
    return fmt::format("moved {} over {}", model::format_bytes(transfer.bytes),
                       count_connections(*transfer.connections));
  if (transfer.bytes == 0) return "moved data";
  const std::string file = transfer.file == nullptr ? "" : (transfer.writing ? " to " : " from ") + transfer.file->path;
  return (transfer.writing ? "wrote " : "read ") + model::format_bytes(transfer.bytes) + file;
}

model::Link link_of(const Analysis& analysis, const Step& step) {
  const Thread& thread = *step.thread;
  model::Link link{.pid = thread.pid,
                   .tid = thread.tid,
                   .who = who(analysis, thread),
                   .doing = doing(analysis, thread),
                   .site = site_of(analysis, thread),
                   .task = thread.slot.tasks.empty() ? "" : describe(thread.slot.tasks.back()),
                   .waits_for = waits_for(analysis, thread)};
  if (step.awaits == Awaits::child && thread.wait.kind != model::WaitKind::child) {
    link.waits_for = fmt::format("waits in {} for its children to end", thread.wait.call);
  } else if (thread.wait.descriptor_count > 2 &&
             (waits_on_connections(analysis, thread) || waits_on_listener(analysis, thread))) {
    link.waits_for = fmt::format("waits in {} on {} descriptors", thread.wait.call, thread.wait.descriptor_count);
  }
  const bool polls = link.waits_for.empty() && !analysis.advances(thread) && !until(analysis, thread).empty();
  if (polls)
    link.waits_for = (analysis.progress(thread) == Progress::spinning ? "spins" : "polls") + until(analysis, thread);
  link.state = reported_state(analysis, thread);
  if (step.next != nullptr ||
      std::ranges::any_of(step.path, [](const AwaitNode* node) { return is_suspended(*node); })) {
    link.certainty = step.evidence.certainty;
    link.evidence = step.evidence.text;
    for (const Thread* other : step.alternatives) link.alternatives.push_back(other->tid);
  }
  return link;
}

std::string join_list(const std::vector<std::string>& items, std::size_t limit) {
  std::string text;
  const std::size_t shown = items.size() == limit + 1 ? items.size() : std::min(items.size(), limit);
  for (std::size_t i = 0; i < shown; ++i) {
    if (i > 0) text += i + 1 == items.size() ? " and " : ", ";
    text += items[i];
  }
  return shown < items.size() ? fmt::format("{} and {} more", text, items.size() - shown) : text;
}

// Only the report's own words are changed. A thread's name keeps its case.
std::string capitalised(std::string text) {
  for (const std::string_view word :
       {"task ", "work ", "thread ", "pool \"", "the ", "a ", "mutex ", "lock ", "read-write lock "}) {
    if (text.starts_with(word)) text.front() = static_cast<char>(text.front() - 'a' + 'A');
  }
  return text;
}

}  // namespace poolstat::diagnose
