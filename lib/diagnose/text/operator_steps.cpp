#include "diagnose/text/operator_steps.hpp"

#include <algorithm>

#include "calls/servers.hpp"
#include "diagnose/text/service_phrases.hpp"
#include "diagnose/text/state_phrases.hpp"
#include "diagnose/threads/services.hpp"

namespace poolstat::diagnose {
namespace {

using model::FindingId;
using model::Process;

// What the processes of the tree have under way, as far as that can be seen.
class Losses {
 public:
  Losses(const Analysis& analysis, const model::Finding& finding) {
    for (const Process& process : analysis.snapshot().processes) {
      if (!process.ended && is_in_tree(analysis, process.pid)) add(process);
    }
    for (const model::Link& link : finding.chain) {
      for (const model::Variable& variable : link.state ? link.state->variables : std::vector<model::Variable>()) {
        if (variable.kind == model::ValueKind::size && variable.value > 0)
          queues_.insert(
              fmt::format("the {} in {}", model::format_count(*variable.value, "item"), short_name(variable.name)));
      }
    }
    children_ = analysis.target().children.size();
  }

  [[nodiscard]] std::string sentence() const {
    std::vector<std::string> lost(queues_.begin(), queues_.end());
    if (running_ + queued_ > 0)
      lost.insert(lost.begin(), fmt::format("{} running and {} queued tasks", running_, queued_));
    if (connections_ > 0) {
      lost.push_back(model::format_count(connections_, "open connection") +
                     (unread_ > 0 ? fmt::format(" with {} unread", model::format_bytes(unread_)) : ""));
    }
    if (server_ != nullptr && !server_->kill_loses.empty()) lost.emplace_back(server_->kill_loses);
    std::string text =
        lost.empty() ? "No unfinished task or connection was seen, but a SIGKILL would lose whatever is only in memory"
                     : "A SIGKILL would lose " + join_list(lost, lost.size());
    if (!files_.empty()) text += "; it may leave " + join_list({files_.begin(), files_.end()}, 2) + " incomplete";
    if (children_ > 0) text += children_ == 1 ? "; it would not end its child" : "; it would not end its children";
    return text + ".";
  }

 private:
  void add(const Process& process) {
    for (const record::Pool& pool : process.recording ? process.recording->pools : std::vector<record::Pool>()) {
      running_ += pool.ledger.active;
      queued_ += pool.ledger.queued;
    }
    connections_ += process.surroundings.sockets.count;
    for (const model::ConnectionGroup& group : process.surroundings.sockets.connections) unread_ += group.unread;
    if (server_ == nullptr) server_ = server_of(process);
    for (const model::WrittenFile& file : process.surroundings.written_files) {
      const bool is_marker = file.path.ends_with(".pid") || file.path.ends_with(".lock");
      if (file.path.ends_with(".poolstat")) continue;  // A flight record is made to survive a kill.
      const bool grows = std::ranges::count(process.files, file.path, &model::FileProgress::path) > 0;
      // A database keeps its files open for good, and its row says what a kill does to them.
      const bool is_managed = server_ != nullptr && !server_->kill_loses.empty();
      if (!file.is_standard_stream && !is_marker && !is_managed && (grows || !file.appending)) files_.insert(file.path);
    }
  }

  std::uint64_t running_ = 0, queued_ = 0, connections_ = 0, unread_ = 0;
  std::size_t children_ = 0;
  std::set<std::string> queues_, files_;
  const calls::Server* server_ = nullptr;
};

std::string nothing_but_kill(const Analysis& analysis, bool is_certain) {
  const Pid pid = analysis.target().pid;
  return fmt::format("{} from outside can end this wait. Keep the evidence with --save-snapshot, then kill -KILL {}.",
                     is_certain ? "nothing" : "nothing that was seen", pid);
}

// The thread waits on one thing that another process has.
std::optional<std::string> step_for_descriptor(const Analysis& analysis, const Chain& chain, const Thread& thread) {
  if (waits_on_connections(analysis, thread)) {
    const model::ConnectionGroup group = connections_of(analysis, chain, thread).front();
    return fmt::format("have {} answer or close the connection{}.", group.peer ? who(*group.peer) : group.address,
                       or_stop_fast(analysis, chain));
  }
  if (thread.wait.kind == model::WaitKind::open) return fmt::format("open the other end of {}.", thread.wait.name);
  if (thread.wait.descriptors.size() != 1) return std::nullopt;
  const model::Descriptor& only = thread.wait.descriptors.front();
  if (only.kind == model::DescriptorKind::terminal)
    return fmt::format(
        "{} on {}.", thread.wait.kind == model::WaitKind::write ? "press Ctrl-Q" : "press Enter or Ctrl-D", only.name);
  if (only.listening)
    return fmt::format("one connection to {} ends this call, though it may be made again.", only.name);
  if (only.peers.empty() || std::ranges::count(only.peers, thread.pid, &model::Peer::pid) > 0) return std::nullopt;
  return fmt::format(
      "let {} go on, or end it, so that {}.", describe(only.peers, thread.pid),
      thread.wait.kind == model::WaitKind::file_lock ? "the lock is released" : "the other end is closed");
}

std::string step_for_chain(const Analysis& analysis, const Chain& chain, const model::Finding& finding) {
  const Thread* last = chain.last_thread();
  if (last == nullptr || chain.end_await() != nullptr)
    return nothing_but_kill(analysis, chain.outlook == Outlook::proven);
  const auto left = chain.cycle_from || chain.end_pool() != nullptr ? std::nullopt : ends_by_itself_in(analysis, *last);
  if (left && (*left <= time_allowed(analysis) || last->pid == analysis.target().pid))
    return fmt::format("wait about {}, if that can be spared.", model::format_duration(*left));
  const Thread* root = finding.root_tid ? analysis.thread(*finding.root_tid) : nullptr;
  const Pid other = root != nullptr && root->pid != analysis.target().pid ? root->pid : chain.last().process;
  if (!chain.cycle_from && analysis.wait(*last).what == Awaits::descriptors && is_in_tree(analysis, last->pid)) {
    if (auto step = step_for_descriptor(analysis, chain, *last)) return *step;
  }
  if (const Process* process = other != 0 && other != analysis.target().pid ? analysis.process(other) : nullptr) {
    const bool is_frozen = chain.outlook == Outlook::proven && !would_die_of_sigterm(*process);
    return fmt::format("end only {}, with {}{}.", who(*process),
                       is_frozen ? fmt::format("kill -KILL {}", other) : command_to_end(*process),
                       chain.same_for.empty() ? "" : ", and likewise the others that are held up in this way");
  }
  if (analysis.wait(*last).what == Awaits::child && !last->wait.children.empty())
    return fmt::format("end only {}.", describe(last->wait.children, last->pid));
  if (analysis.wait(*last).what == Awaits::signal && last->wait.call != "rt_sigtimedwait" && !chain.cycle_from)
    return fmt::format("send the signal again with kill {}, in case the first came before this wait.", last->pid);
  if (analysis.progress(*last) == Progress::spinning && !chain.cycle_from && analysis.state(*last) == nullptr)
    return "look again in some seconds, in case this is a long computation. " + nothing_but_kill(analysis, false);
  return nothing_but_kill(analysis, chain.outlook == Outlook::proven);
}

std::string step_for(const Analysis& analysis, const Chain* chain, const model::Finding& finding) {
  switch (finding.id) {
    case FindingId::ledger_imbalance:
    case FindingId::tasks_dropped:
    case FindingId::shutdown_not_awaited:
    case FindingId::shutdown_order: return "these tasks will not run, so do their work again by other means.";
    case FindingId::stuck_in_kernel:
      return "bring back the disk, file server or child that it waits for, since even SIGKILL may have to wait for "
             "that.";
    case FindingId::signal_has_no_effect:
      return fmt::format(
          "stop it in the way that it does offer, such as SIGINT or a command of its own, or else kill -KILL {}.",
          analysis.target().pid);
    default: return chain != nullptr ? step_for_chain(analysis, *chain, finding) : nothing_but_kill(analysis, false);
  }
}

}  // namespace

std::string command_to_end(const Process& process) {
  return fmt::format("kill {}{}", fate_of_sigterm(process) == TermFate::takes_effect ? "" : "-KILL ", process.pid);
}

std::string or_stop_fast(const Analysis& analysis, const Chain& chain) {
  for (const Thread* thread : chain.threads()) {
    const calls::Server* server = is_in_tree(analysis, thread->pid) ? server_of(analysis.process_of(*thread)) : nullptr;
    if (server != nullptr && !server->fast_signal.empty())
      return fmt::format("; or kill -{} {}, which {}", server->fast_signal, thread->pid, server->fast_stop);
  }
  return "";
}

std::string what_to_do_now(const Analysis& analysis, const Chain* chain, const model::Finding& finding) {
  const Process& target = analysis.target();
  if (target.dead || (target.ended && analysis.subjects().size() == 1))
    return "the process has ended, so there is nothing to signal. Do its unfinished work again by other means.";
  return (finding.now.empty() ? step_for(analysis, chain, finding) : finding.now) + " " +
         Losses(analysis, finding).sentence();
}

}  // namespace poolstat::diagnose
