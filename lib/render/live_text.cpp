#include "render/live_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <utility>

#include "model/format.hpp"
#include "model/names.hpp"
#include "render/page.hpp"

namespace poolstat::render {
namespace {

using model::format_duration;
using model::LiveView;
using model::Span;
using record::Pool;
using Row = std::vector<Cell>;

double seconds(Span span) { return std::chrono::duration<double>(span).count(); }
Cell figure(std::string text, Tone tone = Tone::plain) { return {std::move(text), tone, true}; }
std::uint64_t outstanding(const Pool& pool) { return pool.ledger.queued + pool.ledger.active; }

const Pool* find_pool(const record::Contents& contents, record::PoolId id) {
  const auto found = std::ranges::find(contents.pools, id, &Pool::id);
  return found != contents.pools.end() ? &*found : nullptr;
}

// The history of one pool, across the readings that contain it.
class Trend {
 public:
  Trend(const LiveView& view, record::PoolId id) {
    for (const model::LiveReading& reading : view.readings) {
      if (const Pool* pool = find_pool(reading.contents, id)) points_.emplace_back(reading.at, pool);
    }
  }

  [[nodiscard]] std::vector<double> levels(std::uint64_t (*level)(const Pool&)) const {
    std::vector<double> values;
    values.reserve(points_.size());
    for (const auto& [at, pool] : points_) values.push_back(static_cast<double>(level(*pool)));
    return values;
  }

  [[nodiscard]] std::vector<double> rates(std::uint64_t record::Ledger::* count) const {
    std::vector<double> values;
    for (std::size_t i = 1; i < points_.size(); ++i) {
      const std::uint64_t before = points_[i - 1].second->ledger.*count, after = points_[i].second->ledger.*count;
      values.push_back(static_cast<double>(after - std::min(before, after)) /
                       seconds(points_[i].first - points_[i - 1].first));
    }
    return values;
  }

  // Covers the tasks that ended during the history or, if none did, all tasks.
  [[nodiscard]] std::optional<Span> percentile(record::Histogram Pool::* member, double fraction) const {
    const record::Histogram& first = points_.front().second->*member;
    record::Histogram recent = points_.back().second->*member;
    if (recent.count > first.count) {
      recent.count -= first.count;
      for (auto& bucket : recent.buckets) {
        const auto same = std::ranges::find(first.buckets, bucket.from, &record::Histogram::Bucket::from);
        if (same != first.buckets.end()) bucket.count -= std::min(same->count, bucket.count);
      }
    }
    double rank = fraction * static_cast<double>(recent.count);
    for (const auto& bucket : recent.buckets) {
      rank -= static_cast<double>(bucket.count);
      if (rank <= 0) return bucket.from / 2 + bucket.to / 2;
    }
    return std::nullopt;
  }

 private:
  std::vector<std::pair<Span, const Pool*>> points_;
};

Cell latest_rate(const std::vector<double>& rates, Tone if_any = Tone::plain) {
  if (rates.empty()) return figure("-");
  const double rate = rates.back();
  return figure(fmt::format("{:.{}f}", rate, rate > 0 && rate < 10 ? 1 : 0), rate > 0 ? if_any : Tone::plain);
}

Cell latency(std::optional<Span> span) {
  if (!span) return figure("-");
  const double microseconds = seconds(*span) * 1e6;
  if (microseconds < 1000) return figure(fmt::format("{:.{}f} us", microseconds, microseconds < 10 ? 1 : 0));
  return figure(format_duration(*span));
}

Cell graph(const std::vector<double>& values, std::size_t width) {
  constexpr std::array heights = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto shown = values.end() - static_cast<std::ptrdiff_t>(std::min(width, values.size()));
  const double highest = values.empty() ? 0 : *std::max_element(shown, values.end());
  std::string text(width - std::min(width, values.size()), ' ');
  for (auto value = shown; value != values.end(); ++value) {
    text += heights.at(highest > 0 ? static_cast<std::size_t>(std::ceil(*value / highest * 7)) : 0);
  }
  return {text};
}

Cell bar(double part, double whole) {
  constexpr std::size_t width = 16;
  const auto filled = static_cast<std::size_t>((whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 1) * width);
  return {'[' + std::string(filled, '#') + std::string(width - filled, '.') + ']'};
}

std::string time_left(Span left) {
  return left >= Span::zero() ? format_duration(left) + " left" : format_duration(-left) + " over";
}

void add_shutdown(Page& page, const LiveView& view) {
  const record::Contents& now = view.readings.back().contents;
  std::vector<Row> rows;
  if (now.lifecycle && now.lifecycle->began_at) {
    const record::Lifecycle& lifecycle = *now.lifecycle;
    std::string phases(model::name_of(lifecycle.status));
    for (std::size_t i = 0; i < lifecycle.phases.size(); ++i) {
      if (lifecycle.phases[i].outcome != record::PhaseOutcome::under_way) continue;
      phases += fmt::format(", phase {} of {} \"{}\"", i + 1, lifecycle.phases.size(), lifecycle.phases[i].name);
    }
    page.line({{"SHUTDOWN  ", Tone::doubtful}, {phases}});
    const Span used = -*lifecycle.began_at;
    rows.push_back({{"budget"},
                    bar(seconds(used), seconds(lifecycle.budget)),
                    {time_left(lifecycle.budget - used) + " of " + format_duration(lifecycle.budget)}});
  }
  for (const Pool& pool : now.pools) {
    if (!pool.shutdown_at || pool.terminated_at || pool.destroyed) continue;
    const double most = std::ranges::max(Trend(view, pool.id).levels(outstanding));
    std::string text = fmt::format("{} to go after {}", model::format_count(outstanding(pool), "task"),
                                   format_duration(-*pool.shutdown_at));
    if (pool.drain_deadline) text += ", drain " + time_left(*pool.drain_deadline);
    rows.push_back({{pool.name}, bar(most - static_cast<double>(outstanding(pool)), most), {text}});
  }
  page.table(rows, "  ");
  page.gap();
}

void add_finding_lines(Page& page, const LiveView& view, std::size_t width) {
  for (const model::Finding& finding : view.findings) {
    Cell lead{std::string(model::name_of(finding.id)) + " ", finding.severity == model::Severity::error ? Tone::bad
                                                             : finding.severity == model::Severity::warning
                                                                 ? Tone::doubtful
                                                                 : Tone::strong};
    std::string line;
    std::istringstream words(printable(finding.summary));
    for (std::string word; words >> word; line += ' ' + word) {
      if (!line.empty() && lead.text.size() + line.size() + word.size() >= width) {
        page.line({std::exchange(lead, {" "}), {std::exchange(line, "")}});
      }
    }
    page.line({lead, {line}});
  }
  for (const std::string& unknown : view.readings.back().contents.unknowns) page.line(unknown, Tone::faint);
  page.gap();
}

Row headings(std::initializer_list<const char*> left, std::initializer_list<const char*> right) {
  Row row;
  for (const char* text : left) row.push_back({text, Tone::faint});
  for (const char* text : right) row.push_back(figure(text, Tone::faint));
  return row;
}

std::string out_of(std::uint64_t count, std::optional<std::uint64_t> limit) {
  return limit && *limit != UINT64_MAX ? fmt::format("{}/{}", count, *limit) : std::to_string(count);
}

void add_pool_tables(Page& page, const LiveView& view, std::size_t graph_width) {
  using record::Ledger;
  std::vector<Row> counts{headings({"pool", "state"}, {"threads", "active", "queued", "in/s", "done/s", "rejected/s"})};
  std::vector<Row> times{headings({"pool"}, {"wait p50", "p99", "run p50", "p99"})};
  if (graph_width != 0) times.front().insert(times.front().end(), {{"queued", Tone::faint}, {"done/s", Tone::faint}});
  for (const Pool& pool : view.readings.back().contents.pools) {
    if (pool.destroyed) continue;
    const Trend trend(view, pool.id);
    const bool is_running = pool.state == record::PoolState::running;
    counts.push_back(
        {{pool.name, Tone::strong},
         {pool.is_probe ? "-" : std::string(model::name_of(pool.state)), is_running ? Tone::plain : Tone::doubtful},
         figure(pool.is_probe ? "-" : out_of(pool.threads, pool.max_threads)),
         figure(std::to_string(pool.ledger.active)),
         figure(out_of(pool.ledger.queued - std::min(pool.ledger.suspended, pool.ledger.queued), pool.queue_capacity)),
         latest_rate(trend.rates(&Ledger::submitted)),
         latest_rate(trend.rates(&Ledger::completed)),
         latest_rate(trend.rates(&Ledger::rejected), Tone::bad)});
    times.push_back({{pool.name, Tone::strong},
                     latency(trend.percentile(&Pool::queue_time, 0.5)),
                     latency(trend.percentile(&Pool::queue_time, 0.99)),
                     latency(trend.percentile(&Pool::run_time, 0.5)),
                     latency(trend.percentile(&Pool::run_time, 0.99))});
    if (graph_width == 0) continue;
    times.back().push_back(graph(trend.levels([](const Pool& then) { return then.ledger.queued; }), graph_width));
    times.back().push_back(graph(trend.rates(&Ledger::completed), graph_width));
  }
  if (counts.size() == 1) return page.line("The process has no pool at present.");
  for (std::vector<Row>* table : {&counts, &times}) {
    for (Row& row : *table) row.emplace_back();  // Page::table does not align a row's last cell
    page.table(*table);
    page.gap();
  }
}

std::string describe(const record::Task& task, const record::Wait& wait) {
  std::string text = task.name;
  if (!task.detail.empty()) text += " (" + task.detail + ")";
  if (task.stop_requested_at) text += ", asked to stop " + format_duration(-*task.stop_requested_at) + " ago";
  if (wait.kind != record::WaitKind::none) text += fmt::format(", waits: {} {}", model::name_of(wait.kind), wait.name);
  return text;
}

// The oldest task comes first, so that it is the last to be cut off.
void add_workers(Page& page, const LiveView& view) {
  const record::Contents& now = view.readings.back().contents;
  std::vector<const record::Thread*> workers;
  for (const record::Thread& thread : now.threads) {
    if (thread.worker_of != 0 || !thread.tasks.empty()) workers.push_back(&thread);
  }
  std::ranges::sort(workers, {}, [](const record::Thread* thread) {
    return std::pair(thread->tasks.empty() ? Span::max() : thread->tasks.back().started_at, thread->tid);
  });
  std::vector<Row> rows{headings({"thread", "pool"}, {"age"})};
  rows.front().push_back({"task", Tone::faint});
  for (const record::Thread* thread : workers) {
    const record::Task* task = thread->tasks.empty() ? nullptr : &thread->tasks.back();
    const Pool* pool = find_pool(now, task != nullptr ? task->pool : thread->worker_of);
    const auto name = view.thread_names.find(thread->tid);
    rows.push_back({{fmt::format("{} ({})", name != view.thread_names.end() ? name->second : "ended", thread->tid)},
                    {pool != nullptr ? pool->name : "-"},
                    task != nullptr ? latency(-task->started_at) : figure(""),
                    task != nullptr ? Cell{describe(*task, thread->wait)} : Cell{"idle", Tone::faint}});
  }
  if (!workers.empty()) page.table(rows);
}

void add_suspended_tasks(Page& page, const LiveView& view) {
  std::vector<Row> rows{headings({"pool"}, {"suspended", "oldest"})};
  rows.front().insert(rows.front().end(), {{"task", Tone::faint}, {"at", Tone::faint}, {""}});
  for (const Pool& pool : view.readings.back().contents.pools) {
    for (const record::SuspendedGroup& group : pool.suspended) {
      rows.push_back({{pool.name},
                      figure(std::to_string(group.count)),
                      latency(std::max(-group.since, Span::zero())),
                      {group.name},
                      {model::format_site(model::place_of(group))},
                      {model::format_await(group)}});
    }
  }
  if (rows.size() == 1) return;
  page.gap();
  page.table(rows);
}

// Cuts `line` to `columns`, but keeps every colour code, so that no colour is left switched on.
std::string clip(std::string_view line, std::size_t columns) {
  std::string kept;
  std::size_t column = 0;
  bool in_code = false;
  for (const char byte : line) {
    in_code = in_code || byte == '\x1b';
    if (!in_code && (byte & 0xc0) != 0x80) ++column;
    if (in_code || column <= columns) kept += byte;
    in_code = in_code && byte != 'm';
  }
  return kept;
}

std::string fit(const std::string& text, Screen screen) {
  std::vector<std::string> lines;
  std::istringstream source(text);
  for (std::string line; std::getline(source, line);) lines.push_back(line);
  if (const std::size_t count = lines.size(); count > screen.rows) {
    lines.resize(screen.rows);
    lines.back() = fmt::format("({} more lines)", count - screen.rows + 1);
  }
  std::string fitted;
  for (const std::string& line : lines) fitted += clip(line, screen.columns) + '\n';
  return fitted;
}

}  // namespace

std::string to_text(const LiveView& view, const TextOptions& options, std::optional<Screen> screen) {
  constexpr std::size_t columns_beside_graphs = 52;
  const model::LiveReading& last = view.readings.back();
  Page page(options.colour);
  page.line({{fmt::format("{} ({})", view.process_name, last.contents.owner.pid), Tone::strong},
             {view.ended ? "  has ended" : "", Tone::doubtful},
             {fmt::format("  watched for {:.1f} s{}", seconds(last.at), screen ? ", q quits" : ""), Tone::faint}});
  page.gap();
  add_shutdown(page, view);
  add_finding_lines(page, view, screen ? screen->columns : SIZE_MAX);
  const std::size_t spare = screen ? screen->columns - std::min(screen->columns, columns_beside_graphs) : 0;
  add_pool_tables(page, view, std::min<std::size_t>(spare / 2, 30));
  add_workers(page, view);
  add_suspended_tasks(page, view);
  return screen ? fit(page.take(), *screen) : page.take();
}

}  // namespace poolstat::render
