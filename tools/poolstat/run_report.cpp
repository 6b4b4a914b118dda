#include "run_report.hpp"

#include <thread>

#include "capture/procfs/access.hpp"
#include "capture/procfs/read_failure.hpp"
#include "diagnose/diagnose.hpp"
#include "github_actions.hpp"
#include "isolated_job.hpp"
#include "live_verdict.hpp"
#include "model/format.hpp"
#include "output.hpp"
#include "private_file.hpp"
#include "render/page.hpp"

namespace poolstat::tool {
namespace {

using namespace std::chrono_literals;

TestResult result_of(const Hang& hang, const Overrun& overrun, std::string details) {
  return {.name = hang.program,
          .duration = overrun.duration,
          .site = hang.sites.empty() ? record::Site{} : hang.sites.front(),
          .failure = TestFailure{hang.finding.empty() ? "hang" : hang.finding, hang.headline, std::move(details)}};
}

void print_hang(const Hang& hang, const std::string& report, const Overrun& overrun) {
  const std::string text = "poolstat: " + render::printable(hang.headline) + "\n" + report;
  if (!is_under_github_actions()) return print(text, stderr);
  print(without_workflow_commands(text) + (overrun.is_first ? to_annotation(hang) : ""), stderr);
}

void look_and_report(CommandTree& tree, const Overrun& overrun, const Arguments& arguments) {
  std::vector<model::Pid> members;
  const auto targets = [&] {
    members = tree.members();
    if (members.empty()) throw capture::CaptureError("the command has just ended");
    return capture::Targets{.id = members.front(), .descendants = {members.begin() + 1, members.end()}};
  };
  const model::SavedSnapshot snapshot = capture_for_verdict(targets, arguments, true);
  save(snapshot, arguments);
  const model::Report report = diagnose::diagnose(snapshot);
  save(report, arguments);

  const Hang hang = describe_hang(report, arguments.command.front(), overrun.event, members);
  write_if_asked(arguments.junit_to,
                 [&] { return to_junit(result_of(hang, overrun, render::to_text(report, {.all = arguments.all}))); });
  std::string text = report.refused ? "poolstat: " + render::printable(report.summary) + "\n" : "";
  if (!report.refused || arguments.json) text += format_result(report, arguments, stderr);
  print_hang(hang, text, overrun);
}

// A helper is a sibling of the command, and Yama may admit only an ancestor.
bool must_look_without_helper() {
  try {
    return capture::only_an_ancestor_may_look();
  } catch (const capture::ReadFailure&) {
    return false;
  }
}

// Runs in a helper while poolstat itself looks. It ends the command if poolstat dies or hangs meanwhile.
void guard(ProcessTree& processes, model::Pid poolstat, Clock::time_point deadline) {
  while (getppid() == poolstat && Clock::now() < deadline) {
    processes.refresh();
    std::this_thread::sleep_for(100ms);
  }
  processes.kill_descendants();
  if (getppid() == poolstat) kill(poolstat, SIGKILL);
}

std::string perform_guarded(const std::function<void()>& work, ProcessTree& processes, Clock::duration limit) {
  processes.refresh();
  std::optional<HelperProcess> helper;
  const model::Pid poolstat = getpid();
  // If no guard can be started, the look is still worth its risk.
  perform_here([&] { helper.emplace("command-guard", [&] { guard(processes, poolstat, Clock::now() + limit); }); });
  if (helper) processes.ignore(helper->pid());
  return perform_here(work);
}

}  // namespace

void report_overrun(CommandTree& tree, const Overrun& overrun, Arguments arguments) {
  if (!overrun.is_first) arguments.save_to = arguments.html_to = arguments.snapshot_to = arguments.junit_to = "";
  // CI must show a failure even if the look gives nothing.
  Hang unexplained{.program = std::string(model::base_name(arguments.command.front())), .headline = overrun.event};
  if (!save_junit(result_of(unexplained, overrun, ""), arguments)) arguments.junit_to.clear();

  const auto work = [&] { look_and_report(tree, overrun, arguments); };
  const model::Span limit = time_limit_for_report(arguments);
  unexplained.explanation =
      must_look_without_helper() ? perform_guarded(work, tree.processes(), limit) : perform_isolated(work, limit);
  if (unexplained.explanation.empty()) return;
  perform_here(
      [&] { print_hang(unexplained, "poolstat: " + render::printable(unexplained.explanation) + "\n", overrun); });
}

bool save_junit(const TestResult& result, const Arguments& arguments) {
  if (arguments.junit_to.empty()) return true;
  const std::string failure = perform_isolated([&] { write_private_file(arguments.junit_to, to_junit(result)); }, 20s);
  if (!failure.empty()) print_error(failure);
  return failure.empty();
}

}  // namespace poolstat::tool
