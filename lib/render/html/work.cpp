// The tasks that are at risk or lost, in words, and the ledgers behind those words.
#include <algorithm>
#include <span>

#include "model/format.hpp"
#include "render/html/parts.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render::html {
namespace {

// A count of tasks, and what it is made of.
struct Sum {
  std::uint64_t count = 0;
  std::string parts;

  void add(std::uint64_t tasks, std::string_view what) {
    if (tasks == 0) return;
    count += tasks;
    parts.append(parts.empty() ? "" : ", ").append(std::to_string(tasks)).append(" ").append(what);
  }
};

struct Work {
  Sum at_risk, lost, unfinished;
};

Work count_work(const model::Report& report, std::span<const record::Pool> pools) {
  record::Ledger all;
  std::uint64_t missing = 0, changing_hands = 0;
  for (const record::Pool& pool : pools) {
    const record::Ledger& ledger = pool.ledger;
    for (const auto count :
         {&record::Ledger::active, &record::Ledger::queued, &record::Ledger::abandoned, &record::Ledger::discarded,
          &record::Ledger::failed, &record::Ledger::interrupted, &record::Ledger::cancelled, &record::Ledger::rejected})
      all.*count += ledger.*count;
    const std::uint64_t counted = ledger.completed + ledger.active + ledger.queued;
    if (ledger.submitted > counted) (ledger.balanced ? changing_hands : missing) += ledger.submitted - counted;
  }
  const bool has_ended =
      std::ranges::count(report.findings, model::FindingId::shutdown_not_awaited, &model::Finding::id) > 0;
  Work work;
  Sum& under_way = has_ended ? work.lost : work.at_risk;
  under_way.add(all.active, has_ended ? "running when the process ended" : "running");
  under_way.add(all.queued, has_ended ? "queued when the process ended" : "queued");
  if (has_ended) under_way.add(changing_hands, "changing hands when the process ended");
  work.lost.add(all.abandoned, "abandoned at a shutdown");
  work.lost.add(all.discarded, "discarded by a rejection policy");
  work.lost.add(missing, "missing from a ledger");
  work.unfinished.add(all.failed, "failed");
  work.unfinished.add(all.interrupted, "interrupted");
  work.unfinished.add(all.cancelled, "cancelled");
  work.unfinished.add(all.rejected, "rejected");
  return work;
}

void add_sum(Markup& page, const Sum& sum, std::string_view style, std::string_view one, std::string_view many) {
  if (sum.count == 0) return page.add("<p><b>No task {}.</b></p>", one);
  page.add(R"(<p><b class="{}">{} {}:</b> {}.</p>)", style, model::format_count(sum.count, "task"),
           sum.count == 1 ? one : many, sum.parts);
}

void add_sums(Markup& page, const Work& work) {
  page.add(R"(<div class="sums">)");
  add_sum(page, work.at_risk, "warning", "is at risk", "are at risk");
  add_sum(page, work.lost, "error", "was lost", "were lost");
  if (work.unfinished.count > 0) add_sum(page, work.unfinished, "", "did not succeed", "did not succeed");
  page.add("</div>");
}

// A finding's `now` ends with a sentence about what else a kill would lose, such as connections or a queue's items.
std::string_view cost_of_a_kill(std::string_view now) {
  return now.substr(std::min({now.find("A SIGKILL would lose"), now.find("No unfinished task"), now.size()}));
}

void add_task_groups(Markup& page, std::string_view what, const std::vector<record::TaskGroup>& groups) {
  for (const record::TaskGroup& group : groups) page.item(describe_group(what, group));
}

void add_shutdown_tasks(Markup& page, const record::Lifecycle& lifecycle) {
  Markup items;
  add_task_groups(items, "failed", lifecycle.failed);
  add_task_groups(items, "interrupted", lifecycle.interrupted);
  add_task_groups(items, "left over", lifecycle.left_over);
  if (lifecycle.stored > 0) items.add("<li>Durable jobs: {} stored for the next start</li>", lifecycle.stored);
  if (items.empty()) return;
  page.add("<p>In the phases of the shutdown that have ended:</p><ul>");
  page.append(items);
  page.add("</ul>");
}

void add_running_tasks(Markup& page, const ReportIndex& index, const record::Pool& pool) {
  constexpr std::size_t tasks_shown = 8;
  std::size_t count = 0;
  for (const model::ReportedThread& thread : index.report().threads) {
    for (const record::Task& task : thread.slot.tasks) {
      if (task.pool != pool.id || thread.pid != pool.pid.value_or(thread.pid) || ++count > tasks_shown) continue;
      page.add("<li>Running for {}: {}, on ", model::format_duration(-task.started_at), describe_task(task));
      index.add_link(page, thread.tid);
      page.add("</li>");
    }
  }
  if (count > tasks_shown) page.item(model::format_count(count - tasks_shown, "more running task"));
}

void add_pool(Markup& page, const ReportIndex& index, const record::Pool& pool) {
  const record::Ledger& ledger = pool.ledger;
  page.add(R"(<article class="pool"><h3>Pool <bdi>{}</bdi> <span class="tag">{}</span>)", pool.name,
           describe_state(pool));
  if (pool.pid && pool.pid != index.report().pid) page.add(" in process {}", *pool.pid);
  page.add("</h3>");
  Work work = count_work(index.report(), std::span(&pool, 1));
  work.unfinished = {};  // The pool's outcomes follow in full.
  add_sums(page, work);
  page.add(
      "<p><span>{} submitted</span> = <span>{} completed</span> + <span>{} active</span> + <span>{} "
      "queued</span>: ",
      ledger.submitted, ledger.completed, ledger.active, ledger.queued);
  page.add(R"(<b class="{}">{}</b></p>)", ledger.balanced ? "ok" : "error", describe_balance(ledger));
  page.paragraph(describe_outcomes(pool));
  page.add("<ul>");
  add_running_tasks(page, index, pool);
  add_task_groups(page, "queued", pool.queued);
  add_task_groups(page, "delayed", pool.delayed);
  for (const record::SuspendedGroup& group : pool.suspended) {
    page.add("<li>{}", model::format_suspended(group));
    add_await_stack(page, group);
    page.add("</li>");
  }
  add_task_groups(page, "abandoned", pool.abandoned);
  add_task_groups(page, "discarded", pool.discarded);
  page.add("</ul></article>\n");
}

void add_hold_counter(Markup& page, const ReportIndex& index, const record::HoldCounter& counter) {
  page.add(R"(<article class="pool"><h3>Hold counter <bdi>{}</bdi> <span class="tag">{}</span></h3><ul>)", counter.name,
           model::format_count(counter.count, "hold"));
  for (const record::Hold& hold : counter.holds) {
    page.add("<li>Taken {} ago by ", model::format_duration(-hold.since));
    index.add_link(page, hold.tid, "thread " + std::to_string(hold.tid));
    page.add(" ");
    page.site(hold.site);
    page.add(" {}</li>", hold.detail);
  }
  page.add("</ul></article>\n");
}

}  // namespace

void add_work_at_risk(Markup& page, const ReportIndex& index) {
  const model::Report& report = index.report();
  if (!report.pools.empty()) {
    const Work work = count_work(report, report.pools);
    add_sums(page, work);
    if (work.at_risk.count > 0) {
      page.add(R"(<p class="faint">{} <a href="#ledger">The ledger</a> says which tasks they are.</p>)",
               report.source == model::Source::live
                   ? "A task at risk is lost if the process is killed."
                   : "A task at risk was lost too if the process ended at that moment.");
    }
  } else if (!report.findings.empty()) {
    page.paragraph(cost_of_a_kill(report.findings.front().now));
    page.paragraph("Tasks were not counted, because no pool with a flight record was found.", "faint");
  }
  if (report.lifecycle) add_shutdown_tasks(page, *report.lifecycle);
}

void add_ledgers(Markup& page, const ReportIndex& index) {
  for (const record::Pool& pool : index.report().pools) add_pool(page, index, pool);
  for (const record::HoldCounter& counter : index.report().hold_counters) add_hold_counter(page, index, counter);
}

}  // namespace poolstat::render::html
