#include "hang.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "capture/procfs/process_search.hpp"
#include "model/format.hpp"
#include "model/names.hpp"
#include "render/page.hpp"

namespace poolstat::tool {
namespace {

// The root's link, and then the others from the end of the chain back to its start.
std::vector<model::Link> links_from_root(const model::Report& report, const model::Finding& finding) {
  std::vector<model::Link> links(finding.chain.rbegin(), finding.chain.rend());
  std::ranges::stable_partition(links, [&](const model::Link& link) { return finding.has_root_at(link); });
  const auto root = std::ranges::find(report.threads, finding.root_tid, &model::ReportedThread::tid);
  if (links.empty() && root != report.threads.end()) links.push_back({.pid = root->pid, .tid = root->tid});
  return links;
}

}  // namespace

Hang describe_hang(const model::Report& report, const std::string& command, const std::string& event,
                   const std::vector<model::Pid>& members) {
  Hang hang{.program = std::string(model::base_name(command)), .headline = event, .explanation = report.summary};
  if (report.findings.empty()) return hang;
  const model::Finding& finding = report.findings.front();
  hang.finding = model::name_of(finding.id);
  hang.explanation = render::printable(finding.summary) +
                     (finding.advice.empty() ? "" : "\nChange: " + render::printable(finding.advice)) +
                     (finding.now.empty() ? "" : "\nNow: " + render::printable(finding.now));

  // The root may be outside the command, in a server that a test waits for. The test is then the one to name.
  const std::vector<model::Link> links = links_from_root(report, finding);
  const auto own =
      std::ranges::find_if(links, [&](const model::Link& link) { return std::ranges::count(members, link.pid) > 0; });
  const auto proc = own != links.end() ? capture::Proc::find(own->pid) : std::nullopt;
  if (!proc) return hang;
  hang.program = capture::program_of(*proc);
  for (const model::Link& link : links) {
    if (link.pid == own->pid && !link.site.file.empty() && link.site.line != 0) hang.sites.push_back(link.site);
  }
  hang.headline = fmt::format("{} ({}) {}{}; {}", hang.program, own->pid,
                              report.status == model::Status::stuck ? "hangs" : "has not finished",
                              hang.sites.empty() ? "" : " at " + model::format_site(hang.sites.front()), event);
  return hang;
}

}  // namespace poolstat::tool
