// Finds the threads of a report by their ids, and by what they wait for.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "model/report.hpp"
#include "render/html/markup.hpp"

namespace poolstat::render::html {

using Threads = std::vector<const model::ReportedThread*>;

class ReportIndex {
 public:
  explicit ReportIndex(const model::Report& report);

  [[nodiscard]] const model::Report& report() const { return report_; }
  [[nodiscard]] const model::ReportedThread* thread(model::Pid tid) const;  // Null if the report lacks it.
  [[nodiscard]] const Threads& waiters_for(model::Pid tid) const;  // Those that join it, or want a lock of its.
  [[nodiscard]] bool is_on_a_chain(model::Pid tid) const { return on_chains_.contains(tid); }

  // True if the thread's task and its stack may belong to different moments. A live look reads the flight record
  // first and the stacks afterwards, and a thread that runs can go on to another task in between.
  [[nodiscard]] bool may_have_changed_task(model::Pid tid) const;

  // A link to the thread's stack, or only the text if the report lacks the thread.
  void add_link(Markup& page, model::Pid tid, std::string_view text) const;
  void add_link(Markup& page, model::Pid tid) const;

 private:
  const model::Report& report_;
  std::map<model::Pid, const model::ReportedThread*> threads_;
  std::map<model::Pid, Threads> waiters_;
  std::set<model::Pid> on_chains_;
};

}  // namespace poolstat::render::html
