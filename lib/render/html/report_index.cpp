#include "render/html/report_index.hpp"

namespace poolstat::render::html {

ReportIndex::ReportIndex(const model::Report& report) : report_(report) {
  for (const model::ReportedThread& thread : report.threads) {
    threads_.emplace(thread.tid, &thread);
    const auto& owner = thread.wait.owner;
    if (owner && owner->state == model::OwnerState::alive) waiters_[owner->tid].push_back(&thread);
  }
  for (const model::Finding& finding : report.findings) {
    for (const model::Link& link : finding.chain) on_chains_.insert(link.tid);
  }
}

const model::ReportedThread* ReportIndex::thread(model::Pid tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() ? found->second : nullptr;
}

const Threads& ReportIndex::waiters_for(model::Pid tid) const {
  static const Threads none;
  const auto found = waiters_.find(tid);
  return found != waiters_.end() ? found->second : none;
}

bool ReportIndex::may_have_changed_task(model::Pid tid) const {
  const model::ReportedThread* found = thread(tid);
  if (report_.source != model::Source::live || found == nullptr || !found->stack || found->slot.tasks.empty())
    return false;
  // The window begins before the record is read, and `off_cpu` is dropped if the thread ran during the last sample.
  const auto& activity = found->activity;
  return !found->off_cpu || !activity || activity->wakeups > 0 || activity->runnable > model::Span::zero();
}

void ReportIndex::add_link(Markup& page, model::Pid tid, std::string_view text) const {
  if (thread(tid) == nullptr) return page.add("<bdi>{}</bdi>", text);
  page.add(R"(<a href="#thread-{}">{}</a>)", tid, text);
}

void ReportIndex::add_link(Markup& page, model::Pid tid) const {
  const model::ReportedThread* found = thread(tid);
  add_link(page, tid, found != nullptr ? found->who : "thread " + std::to_string(tid));
}

}  // namespace poolstat::render::html
