#include "target.hpp"

#include <fmt/format.h>

#include "capture/procfs/access.hpp"
#include "capture/procfs/cgroup_text.hpp"
#include "capture/procfs/pid_file.hpp"
#include "capture/procfs/process_search.hpp"
#include "model/format.hpp"
#include "output.hpp"
#include "render/page.hpp"

namespace poolstat::tool {
namespace {

using capture::Candidate;
using capture::CaptureError;
using Candidates = std::vector<Candidate>;

Candidates by_name(const std::string& name) {
  Candidates candidates = capture::find_by_name(name);
  if (candidates.empty()) throw CaptureError(fmt::format("no process is named \"{}\"", name));
  // A script that stops a server often has the server's name.
  const std::set<model::Pid> ancestors = capture::own_ancestors();
  const model::Pid first = candidates.front().proc.pid();
  std::erase_if(candidates, [&](const Candidate& candidate) { return ancestors.contains(candidate.proc.pid()); });
  if (!candidates.empty()) return candidates;
  throw CaptureError(fmt::format(
      "no process is named \"{}\", except {}, under which poolstat runs; give its id if it is meant", name, first));
}

Candidates by_unit(const std::string& unit) {
  Candidates candidates = capture::find_in_unit(unit);
  if (!candidates.empty()) return candidates;
  throw CaptureError(fmt::format("no process is in the cgroup of the unit \"{}\"", capture::full_unit_name(unit)));
}

Candidates by_container(const std::string& container) {
  Candidates candidates = capture::find_in_container(container);
  if (!candidates.empty()) return candidates;
  throw CaptureError(fmt::format(
      "no process is in the cgroup of a container \"{}\"; give at least {} digits of the id that docker ps, "
      "podman ps or crictl ps shows, because cgroups do not hold their names",
      container, capture::shortest_container_id));
}

Candidates candidates_for(const Selector& selector) {
  switch (selector.kind) {
    case Selector::Kind::name: return by_name(selector.text);
    case Selector::Kind::unit: return by_unit(selector.text);
    case Selector::Kind::container: return by_container(selector.text);
    case Selector::Kind::pid_file: break;
  }
  return {{capture::process_in_pid_file(selector.text)}};
}

void list_candidates(const Selector& selector, const Candidates& candidates) {
  print_error(fmt::format("\"{}\" could mean {} processes, so nothing was done; give the id of one of them:",
                          selector.text, candidates.size()));
  for (const auto& [proc, group, members] : candidates) {
    const std::string line =
        fmt::format("{:>9}  {}, started {} ago{}{}", proc.pid(), capture::program_of(proc),
                    model::format_duration(capture::age_of(proc)), group.empty() ? "" : ", in ", group);
    print(render::printable(line) + "\n", stderr);
  }
}

}  // namespace

bool find_target(Arguments& arguments) {
  if (arguments.pid != 0) capture::refuse_if_hidden(arguments.pid);
  if (!arguments.selector) return true;
  const Candidates candidates = candidates_for(*arguments.selector);
  if (candidates.size() > 1) {
    list_candidates(*arguments.selector, candidates);
    return false;
  }
  arguments.pid = candidates.front().proc.pid();
  arguments.cgroup_members = candidates.front().members;
  return true;
}

}  // namespace poolstat::tool
