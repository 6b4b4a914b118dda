#include "support/expected_hang.hpp"

#include <algorithm>
#include <cctype>

#include "model/format.hpp"
#include "model/names.hpp"

namespace poolstat::test {
namespace {

using model::Finding;
using model::Report;

constexpr std::string_view bystander_prefix = "extra-";  // of the threads in samples/hangs/modules/bystanders.cpp

std::string name(auto enumerator) { return std::string(model::name_of(enumerator)); }

bool has_root(const Report& report, const Finding& finding, const std::string& root) {
  if (root.empty()) return true;
  if (constexpr std::string_view task = "task "; root.starts_with(task)) {
    return !finding.root_tid && std::ranges::any_of(finding.chain, [&](const model::Link& link) {
      return link.is_root && link.suspended && link.suspended->name == root.substr(task.size());
    });
  }
  if (!finding.root_tid) return false;
  return root == "main" ? *finding.root_tid == report.pid : thread_in(report, *finding.root_tid).name.starts_with(root);
}

const Finding* find_finding(const Report& report, model::FindingId id, const std::string& root) {
  const auto found = std::ranges::find_if(
      report.findings, [&](const Finding& finding) { return finding.id == id && has_root(report, finding, root); });
  return found == report.findings.end() ? nullptr : &*found;
}

bool counts_bystanders(const ExpectedHang& expected, Company company) {
  return company == Company::with_bystanders && expected.bystanders_hold_exit;
}

bool is_in_function(const Report& report, const model::Thread& thread, const std::string& function) {
  return thread.stack && std::ranges::any_of(stack_of(report, thread).frames, [&](const model::Frame& frame) {
           const std::string folded = model::fold_function(frame.function);
           return folded == function || folded.ends_with("::" + function);
         });
}

void compare_root(const Report& report, const Finding& finding, const ExpectedHang& expected, Words& found) {
  if (expected.root.empty() && expected.site.empty() && expected.function.empty()) return;
  const auto link =
      std::ranges::find_if(finding.chain, [&](const model::Link& next) { return finding.has_root_at(next); });
  if (link == finding.chain.end()) {
    found.emplace_back("the finding has no root on its chain");
    return;
  }
  if (!has_root(report, finding, expected.root)) found.push_back("the root is " + link->who + ", not " + expected.root);
  if (!expected.site.empty() && model::format_site(link->site) != expected.site)
    found.push_back("the root is at " + model::format_site(link->site) + ", not " + expected.site);
  if (!expected.function.empty() &&
      (link->suspended || !is_in_function(report, thread_in(report, link->tid), expected.function)))
    found.push_back("the root is not in " + expected.function);
}

void compare_finding(const Report& report, const Finding& finding, const ExpectedHang& expected, Words& found) {
  if (finding.id != expected.id) found.push_back("the finding is " + name(finding.id) + ", not " + name(*expected.id));
  if (finding.severity != expected.severity) found.push_back("the severity is " + name(finding.severity));
  compare_root(report, finding, expected, found);
  const bool inferred = std::ranges::count(finding.chain, model::Certainty::inferred, &model::Link::certainty) > 0;
  if (expected.inferred && inferred != *expected.inferred)
    found.emplace_back(inferred ? "an edge is inferred" : "no edge is inferred");
  if (expected.context && std::ranges::count(finding.contexts, *expected.context) != 1)
    found.push_back("the context " + name(*expected.context) + " is missing");
}

void find_blamed_bystanders(const Report& report, Words& found) {
  for (const Finding& finding : report.findings) {
    for (const model::Link& link : finding.chain) {
      if (link.who.starts_with(bystander_prefix)) found.push_back(link.who + " is on the chain of " + name(finding.id));
    }
  }
}

// A phrase may start a sentence, so case does not count.
bool mentions(const std::string& text, const std::string& phrase) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(text, phrase, {}, lower, lower).empty();
}

}  // namespace

const Finding* expected_finding(const Report& report, const ExpectedHang& expected, Company company) {
  if (!expected.id || report.findings.empty()) return nullptr;
  if (expected.any_order || counts_bystanders(expected, company))
    return find_finding(report, *expected.id, expected.root);
  return &report.findings.front();
}

Words differences(const Report& report, const ExpectedHang& expected, Company company) {
  if (company == Company::with_bystanders && expected.warning_with_bystanders) {
    ExpectedHang weaker = expected;
    weaker.statuses = {model::Status::ok};
    weaker.severity = model::Severity::warning;
    weaker.inferred = true;
    weaker.warning_with_bystanders = false;
    return differences(report, weaker, company);
  }
  Words found;
  const bool bystanders_count = counts_bystanders(expected, company);
  if (!bystanders_count) {
    if (std::ranges::count(expected.statuses, report.status) == 0)
      found.push_back("the status is " + name(report.status));
    find_blamed_bystanders(report, found);
  }
  for (const FurtherFinding& further : expected.further) {
    if (find_finding(report, further.id, further.root) == nullptr)
      found.push_back("there is no further finding " + name(further.id) + " " + further.root);
  }

  if (!expected.id) {
    const bool must_be_silent = expected.statuses == std::vector{model::Status::ok} && !expected.more_findings;
    for (const Finding& finding : report.findings) {
      if (must_be_silent || finding.severity == model::Severity::error)
        found.push_back("there is a finding " + name(finding.id));
    }
  } else if (const Finding* finding = expected_finding(report, expected, company)) {
    compare_finding(report, *finding, expected, found);
    if (!expected.more_findings && !bystanders_count && report.findings.size() > 1 + expected.further.size())
      found.push_back("there are " + std::to_string(report.findings.size()) + " findings");
  } else {
    found.push_back("there is no finding " + name(*expected.id) + " " + expected.root);
  }
  return found;
}

Words wording_differences(const Verdict& verdict, const ExpectedHang& expected) {
  Words found;
  for (const std::string& phrase : expected.phrases) {
    if (!mentions(verdict.text, phrase)) found.push_back("it does not say: " + phrase);
  }
  for (const std::string& phrase : expected.wrong_phrases) {
    if (mentions(verdict.text, phrase)) found.push_back("it says: " + phrase);
  }
  for (const std::string& phrase : expected.wrong_advice) {
    if (std::ranges::any_of(verdict.findings, [&](const Finding& finding) { return mentions(finding.advice, phrase); }))
      found.push_back("the advice says: " + phrase);
  }
  return found;
}

}  // namespace poolstat::test
