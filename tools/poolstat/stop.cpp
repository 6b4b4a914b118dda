#include <fmt/format.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <system_error>
#include <thread>

#include "capture/post_mortem.hpp"
#include "capture/procfs/process_search.hpp"
#include "capture/records/records.hpp"
#include "commands.hpp"
#include "diagnose/diagnose.hpp"
#include "live_verdict.hpp"
#include "model/format.hpp"
#include "output.hpp"
#include "signal_names.hpp"
#include "stop_progress.hpp"

namespace poolstat::tool {
namespace {

using namespace std::chrono_literals;

// A descendant must be seen while its parent lives, unless its session or its group gives it away.
constexpr auto end_check_interval = 50ms;

// Through a pidfd a signal can only reach this very process, whatever becomes of its id.
class ProcessHandle {
 public:
  explicit ProcessHandle(const capture::Proc& proc)
      : pid_(proc.pid()), handle_(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0))) {
    if (!handle_ && errno != ESRCH)
      throw std::system_error(errno, std::generic_category(), "pidfd_open, which needs Linux 5.3");
    const auto again = capture::Proc::find(pid_);
    if (!handle_ || !again || again->first_stat().start_ticks != proc.first_stat().start_ticks) {
      throw capture::CaptureError("no such process: " + std::to_string(pid_));
    }
  }

  void send(int signal) const {
    if (syscall(SYS_pidfd_send_signal, handle_.get(), signal, nullptr, 0) == 0 || errno == ESRCH) return;
    throw capture::CaptureError("no permission to signal process " + std::to_string(pid_) +
                                ": be its user, or run poolstat as root or with CAP_KILL");
  }

  [[nodiscard]] bool ends_within(Clock::duration span) const {
    pollfd ended{.fd = handle_.get(), .events = POLLIN};
    return poll(&ended, 1,
                static_cast<int>(std::max(std::chrono::ceil<std::chrono::milliseconds>(span), 0ms).count())) == 1;
  }

 private:
  model::Pid pid_;
  capture::ScopedDescriptor handle_;
};

class Stopper {
 public:
  explicit Stopper(const Arguments& arguments)
      : arguments_(arguments),
        proc_(capture::Proc::open(arguments.pid)),
        process_(proc_),
        name_(fmt::format("{} ({})", proc_.first_stat().name, proc_.pid())),
        tree_(proc_.pid(), arguments.cgroup_members) {}

  ExitStatus stop() {
    // Whoever started poolstat waits for it, so it must not wait for them, or kill them.
    for (const model::Pid ancestor : capture::own_ancestors()) {
      if (ancestor != proc_.pid()) tree_.ignore(ancestor);
    }
    tree_.refresh();
    capture::Records records(proc_);  // now, so that they can tell what it leaves undone
    send(arguments_.signal);
    if (arguments_.signals_all) send(SIGCONT);
    signalled_at_ = Clock::now();

    if (ends_in_time()) {
      report_on_end(records);
      return ExitStatus::ok;
    }
    report_on_overrun();
    if (arguments_.kill) kill_all();
    return ExitStatus::error_found;
  }

 private:
  // A descendant that may not be signalled is reported later, among those that are left.
  void send(int signal) {
    process_.send(signal);
    if (!arguments_.signals_all) return;
    for (const model::Pid descendant : tree_.descendants()) tree_.send(descendant, signal);
  }

  bool all_end_within(Clock::duration span) {
    if (ended_after_) {
      std::this_thread::sleep_for(span);
    } else if (process_.ends_within(span)) {
      ended_after_ = Clock::now() - signalled_at_;
    }
    const bool is_known = tree_.refresh();
    if (ended_after_ && tree_.descendant_count() > 0) outlived_until_ = Clock::now() - signalled_at_;
    return is_known && ended_after_ && tree_.descendant_count() == 0;
  }

  bool ends_in_time() {
    StopProgress progress(proc_, tree_, arguments_);
    const auto grace_end = signalled_at_ + arguments_.grace;
    const auto last_end = signalled_at_ + arguments_.max_grace.value_or(arguments_.grace);
    auto next_line_at = signalled_at_ + 1s;
    while (!all_end_within(std::min<Clock::duration>(last_end - Clock::now(), end_check_interval))) {
      const auto now = Clock::now();
      if (now >= last_end || (now >= grace_end && !progress.deserves_more_time())) return false;
      // A lack of memory may cost a line, but must not cut the wait short.
      perform_here([&] {
        progress.update();
        if (now < next_line_at) return;
        next_line_at = now + 1s;
        print_error(fmt::format("{} has {}{} left: {}", name_, now < grace_end ? "" : "at most ",
                                model::format_duration((now < grace_end ? grace_end : last_end) - now),
                                progress.describe()));
      });
    }
    return true;
  }

  void report_on_end(capture::Records& records) {
    model::SavedSnapshot saved{.exiting = true, .snapshot = {.processes = {{.pid = proc_.pid(), .ended = true}}}};
    if (!records.empty()) saved.snapshot = capture::capture_remains(records);
    saved.snapshot.taken_at = model::format_date(std::time(nullptr));
    model::Process& process = saved.snapshot.processes.front();
    process.name = proc_.first_stat().name;
    if (arguments_.signal == SIGTERM) process.ended_after_term = ended_after_;
    save(saved, arguments_);

    const model::Report report = diagnose::diagnose(saved);
    const bool is_clean = report.status == model::Status::ok;
    save(report, arguments_);
    if (!is_clean || !arguments_.json) {
      print_error(describe_end() +
                  (outlived_until_
                       ? ", and the last of its descendants after " + model::format_duration(*outlived_until_)
                       : "") +
                  ".");
    }
    if (!is_clean || arguments_.json) print_result(report, arguments_);
  }

  [[nodiscard]] std::string describe_end() const {
    return fmt::format("{} ended {} after {}", name_, model::format_duration(*ended_after_),
                       signal_name(arguments_.signal));
  }

  void report_on_overrun() {
    if (ended_after_) print_error(describe_end() + ", but left " + describe_descendants(tree_));
    const std::string failure = perform_isolated(
        [&] { present(capture_for_verdict([&] { return what_remains(proc_, tree_); }, arguments_, true), arguments_); },
        time_limit_for_report(arguments_));
    if (!failure.empty()) print_error(failure);
  }

  void kill_all() {
    tree_.refresh();
    const std::size_t descendants = tree_.descendant_count();
    const bool was_alive = !process_.ends_within(0s);
    process_.send(SIGKILL);  // first, or a master would replace its workers
    const bool descendants_ended = tree_.kill_descendants();
    if (was_alive)
      print_error(name_ + (process_.ends_within(5s) ? " was killed" : " has not ended even after SIGKILL"));
    if (!descendants_ended) {
      print_error("SIGKILL was not permitted for, or did not end, " + describe_descendants(tree_));
    } else if (descendants > 0) {
      print_error(fmt::format("{} of {} {} killed", model::format_count(descendants, "descendant"), name_,
                              descendants == 1 ? "was" : "were"));
    }
  }

  const Arguments& arguments_;
  const capture::Proc proc_;
  const ProcessHandle process_;
  const std::string name_;
  ProcessTree tree_;
  Clock::time_point signalled_at_;
  std::optional<model::Span> ended_after_;     // For the process itself. Its descendants may live on.
  std::optional<model::Span> outlived_until_;  // When a descendant was last seen alive after that.
};

}  // namespace

ExitStatus stop(const Arguments& arguments) {
  std::signal(SIGPIPE, SIG_IGN);  // a hook whose output has been closed must still see it through
  std::signal(SIGCHLD, SIG_DFL);  // or the kernel would throw a helper's status away
  // Without --kill nothing waits behind the report, so a pager may take its time.
  give_up_on_stalled_readers(arguments.kill ? short_patience : 30s);
  return Stopper(arguments).stop();
}

}  // namespace poolstat::tool
