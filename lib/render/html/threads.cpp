// Every thread, grouped by stack, under the search.
#include <algorithm>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/html/parts.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render::html {
namespace {

void add_descriptor(Markup& page, const model::Descriptor& descriptor) {
  page.add(R"(<p class="faint">descriptor {}: {} {}{}{})", descriptor.number, model::name_of(descriptor.kind),
           descriptor.name, descriptor.listening ? ", listening" : "",
           descriptor.remote.empty() ? "" : ", connected to " + descriptor.remote);
  for (const model::Peer& peer : descriptor.peers) page.add(", with {} (process {})", peer.name, peer.pid);
  page.add("</p>");
}

void add_thread_heading(Markup& page, const model::ReportedThread& thread) {
  page.add("<b>{}</b> {}{}", describe_thread(thread), thread.doing, thread.idle ? " (idle)" : "");
  if (thread.off_cpu)
    page.add(R"(<span class="faint">, off the CPU for {}</span>)", model::format_duration(*thread.off_cpu));
}

// A thread that has a stack to itself has its heading in the group's summary.
void add_thread(Markup& page, const ReportIndex& index, const model::ReportedThread& thread, bool is_alone) {
  page.add(R"(<li class="thread" id="thread-{}">)", thread.tid);
  if (!is_alone) {
    page.add("<p>");
    add_thread_heading(page, thread);
    page.add("</p>");
  }
  if (!thread.waits_for.empty()) {
    page.add("<p>");
    if (thread.wait.owner) {
      index.add_link(page, thread.wait.owner->tid, describe_wait(thread));
    } else {
      page.add("{}", describe_wait(thread));
    }
    page.add("</p>");
  }
  if (thread.wait.descriptors.size() > 1) {  // The sentence about the wait describes a single one in full.
    for (const model::Descriptor& descriptor : thread.wait.descriptors) add_descriptor(page, descriptor);
  }
  for (const record::HeldLock& lock : thread.slot.locks) page.paragraph(describe_lock(lock));
  for (const record::Task& task : thread.slot.tasks)
    page.paragraph(describe_task(task) + (task.detail.empty() ? "" : " [" + task.detail + "]"));
  if (index.may_have_changed_task(thread.tid)) page.paragraph(two_moments_note, "moments");
  page.add("</li>\n");
}

void add_group(Markup& page, const ReportIndex& index, const ThreadGroup& group, bool is_open) {
  const model::ReportedThread& first = *group.front();
  const bool is_alone = group.size() == 1;
  page.add(R"(<details class="group{}"{}><summary>)", is_alone ? " alone" : "", is_open ? " open" : "");
  if (is_alone) {
    add_thread_heading(page, first);
  } else {
    page.add("<b>{} threads</b> {}{}", group.size(), first.doing, first.idle ? " (idle)" : "");
  }
  page.add(R"(</summary><ul class="members">)");
  for (const model::ReportedThread* thread : group) add_thread(page, index, *thread, is_alone);
  page.add("</ul>");
  if (first.stack) {
    add_stack(page, index.report().stacks.at(*first.stack));
  } else {
    page.paragraph("No stack was read.", "faint");
  }
  page.add("</details>\n");
}

}  // namespace

void add_threads(Markup& page, const ReportIndex& index) {
  constexpr std::size_t groups_opened = 6;
  const model::Report& report = index.report();
  if (report.threads.empty()) return;
  const std::vector<ThreadGroup> groups = group_threads(report);
  page.add(R"(<div class="tools"><input id="search" type="search" aria-label="Search the threads"
placeholder="Thread, id, task, function or path" autocapitalize="off" autocomplete="off" spellcheck="false" hidden>
<p id="count" role="status">{}{}.</p><label><input id="every-frame" type="checkbox"> Every frame</label></div>)",
           model::format_count(report.threads.size(), "thread"),
           report.stacks.empty() ? "" : " with " + model::format_count(groups.size(), "distinct stack"));
  std::size_t count = 0;
  for (const ThreadGroup& group : groups) {
    const bool is_on_a_chain = std::ranges::any_of(
        group, [&](const model::ReportedThread* thread) { return index.is_on_a_chain(thread->tid); });
    add_group(page, index, group, is_on_a_chain || (!group.front()->idle && ++count <= groups_opened));
  }
}

}  // namespace poolstat::render::html
