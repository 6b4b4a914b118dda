#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/text.hpp"
#include "render/text_parts.hpp"

namespace poolstat::render {
namespace {

using Rows = std::vector<std::vector<Cell>>;

constexpr std::size_t groups_shown = 5;

std::vector<Cell> ledger_heading() {
  return {
      {"pool", Tone::faint}, {"state", Tone::faint}, {"submitted = completed + active + queued", Tone::faint}, {""}};
}

std::vector<Cell> ledger_row(const record::Pool& pool) {
  const record::Ledger& ledger = pool.ledger;
  return {
      {pool.name, Tone::strong},
      {describe_state(pool)},
      {fmt::format("{:>9} = {:>9} + {:>6} + {:>6}", ledger.submitted, ledger.completed, ledger.active, ledger.queued)},
      {describe_balance(ledger), ledger.balanced ? Tone::good : Tone::bad}};
}

void add_groups(Rows& rows, const std::string& pool, std::string_view what, std::vector<record::TaskGroup> groups,
                bool all) {
  std::ranges::stable_sort(groups, std::greater(), &record::TaskGroup::count);
  const std::size_t shown = all ? groups.size() : std::min(groups.size(), groups_shown);
  for (const record::TaskGroup& group : std::span(groups).first(shown))
    rows.push_back({{pool}, {describe_group(what, group)}});
  if (shown < groups.size())
    rows.push_back(
        {{pool}, {fmt::format("{} of {} task", model::format_count(groups.size() - shown, "more kind"), what)}});
}

void add_suspended(Rows& rows, const record::Pool& pool, bool all) {
  const std::size_t shown = all ? pool.suspended.size() : std::min(pool.suspended.size(), groups_shown);
  for (const record::SuspendedGroup& group : std::span(pool.suspended).first(shown)) {
    rows.push_back({{pool.name}, {model::format_suspended(group)}});
    if (!all) continue;
    for (const std::string& frame : describe_await_stack(group)) rows.push_back({{""}, {"  " + frame, Tone::faint}});
  }
  if (shown < pool.suspended.size())
    rows.push_back(
        {{pool.name}, {model::format_count(pool.suspended.size() - shown, "more kind") + " of suspended task"}});
}

}  // namespace

std::string describe_state(const record::Pool& pool) {
  return pool.is_probe ? "probe" : std::string(model::name_of(pool.state));
}

std::string describe_balance(const record::Ledger& ledger) {
  if (!ledger.balanced) return "NOT BALANCED";
  const bool adds_up = ledger.submitted == ledger.completed + ledger.active + ledger.queued;
  return adds_up ? "balanced" : "balanced; tasks changed hands while they were counted";
}

std::string describe_group(std::string_view what, const record::TaskGroup& group) {
  const std::string site = model::format_site(group.site);
  std::string text = fmt::format("{} {}: \"{}\"{}", group.count, what, group.name,
                                 site == group.name || site.empty() ? "" : ", from " + site);
  if (group.next_due_at) {
    text += ", due in " + model::format_duration(*group.next_due_at);
  } else if (group.oldest_submitted_at) {
    text += ", the oldest for " + model::format_duration(-*group.oldest_submitted_at);
  }
  return text;
}

std::string describe_outcomes(const record::Pool& pool) {
  const record::Ledger& ledger = pool.ledger;
  std::vector<std::string> counts;
  for (const auto& [count, name] : std::initializer_list<std::pair<std::uint64_t, std::string_view>>{
           {ledger.failed, "failed"},
           {ledger.interrupted, "interrupted"},
           {ledger.cancelled, "cancelled"},
           {ledger.discarded, "discarded"},
           {ledger.returned, "returned"},
           {ledger.abandoned, "abandoned"},
           {ledger.rejected, "rejected"},
           {pool.thread_start_failures, "failed thread starts"}}) {
    if (count > 0) counts.push_back(fmt::format("{} {}", count, name));
  }
  return fmt::format("{}", fmt::join(counts, ", "));
}

void add_pools(Page& page, const std::vector<record::Pool>& pools, bool all) {
  if (pools.empty()) return;
  Rows ledgers{ledger_heading()}, notes;
  for (const record::Pool& pool : pools) {
    ledgers.push_back(ledger_row(pool));
    if (const std::string outcomes = describe_outcomes(pool); !outcomes.empty())
      notes.push_back({{pool.name}, {outcomes}});
    add_groups(notes, pool.name, "queued", pool.queued, all);
    add_groups(notes, pool.name, "delayed", pool.delayed, all);
    add_suspended(notes, pool, all);
  }
  page.gap();
  page.table(ledgers);
  page.table(notes, "  ");
}

std::string describe_phase(const record::ShutdownPhase& phase) {
  std::string text(model::name_of(phase.outcome));
  if (phase.started_at)
    text += ", " + model::format_duration(phase.ended_at.value_or(record::Time{}) - *phase.started_at);
  return phase.error.empty() ? text : text + ": " + phase.error;
}

std::string describe_shutdown(const record::Lifecycle& lifecycle) {
  return fmt::format("{}, {} of a budget of {}", model::name_of(lifecycle.status),
                     model::format_duration(-lifecycle.began_at.value_or(record::Time{})),
                     model::format_duration(lifecycle.budget));
}

void add_lifecycle(Page& page, const record::Lifecycle& lifecycle) {
  if (!lifecycle.began_at) return;
  page.gap();
  page.line({{"shutdown", Tone::strong}, {"  " + describe_shutdown(lifecycle)}});
  Rows rows;
  for (const record::ShutdownPhase& phase : lifecycle.phases) rows.push_back({{phase.name}, {describe_phase(phase)}});
  add_groups(rows, "tasks", "failed", lifecycle.failed, false);
  add_groups(rows, "tasks", "interrupted", lifecycle.interrupted, false);
  add_groups(rows, "tasks", "left over", lifecycle.left_over, false);
  if (lifecycle.stored > 0) rows.push_back({{"jobs"}, {fmt::format("{} stored for the next start", lifecycle.stored)}});
  page.table(rows, "  ");
}

void add_holds(Page& page, const std::vector<record::HoldCounter>& counters) {
  for (const record::HoldCounter& counter : counters) {
    page.gap();
    page.line({{counter.name, Tone::strong}, {"  " + model::format_count(counter.count, "hold")}});
    Rows rows;
    for (const record::Hold& hold : counter.holds) {
      rows.push_back({{model::format_duration(-hold.since) + " ago"},
                      {model::format_site(hold.site)},
                      {fmt::format("thread {}", hold.tid)},
                      {hold.detail}});
    }
    page.table(rows, "  ");
  }
}

std::string to_text(const std::vector<model::Process>& processes, const TextOptions& options) {
  Page page(options.colour);
  if (processes.empty()) {
    page.line("No process that you may read uses poolstat::executor. poolstat PID works on any program.");
    return page.take();
  }
  Rows rows{ledger_heading()};
  rows.front().insert(rows.front().begin(), {{"pid", Tone::faint, true}, {"process", Tone::faint}});
  for (const model::Process& process : processes) {
    const std::vector<Cell> start{{std::to_string(process.pid), Tone::plain, true}, {process.name}};
    for (const record::Pool& pool : process.recording->pools) {
      rows.push_back(start);
      std::ranges::move(ledger_row(pool), std::back_inserter(rows.back()));
    }
    if (process.recording->pools.empty()) rows.push_back({start[0], start[1], {"no pool at present"}});
  }
  page.table(rows);
  return page.take();
}

}  // namespace poolstat::render
