#include <cstring>

#include "record/read_parts.hpp"

namespace poolstat::record {
namespace {

std::string settings_of(const RawEvent& entry) {
  const auto count = [](std::uint64_t value) { return value == no_limit ? "unbounded" : std::to_string(value); };
  const auto keep_alive = std::chrono::duration_cast<std::chrono::milliseconds>(stored_span(entry.values[3]));
  const bool forever = entry.values[3] >= static_cast<std::uint64_t>(Span::max().count());
  return "core_threads " + count(entry.values[0]) + ", max_threads " + count(entry.values[1]) + ", queue_capacity " +
         count(entry.values[2]) + ", keep_alive " + (forever ? "forever" : std::to_string(keep_alive.count()) + "ms");
}

Event decode(View& view, const RawEvent& entry, EventKind kind) {
  const View::Naming& label = view.label(low_half(entry.subject));
  Event event{.at = view.time_of(entry.at),
              .kind = kind,
              .tid = static_cast<std::int32_t>(high_half(entry.what)),
              .pool = high_half(entry.subject),
              .task = entry.task,
              .name = label.name,
              .site = label.site};
  switch (kind) {
    case EventKind::finished:
    case EventKind::stop_answered: event.outcome = stored_enum(entry.argument(), Outcome::rejected); break;
    case EventKind::rejected: {
      constexpr std::array reasons{"saturated", "shut down", "no thread", "forked"};
      if (entry.argument() < reasons.size()) event.detail = reasons[entry.argument()];
      break;
    }
    case EventKind::state_changed: {
      event.state = stored_enum(entry.argument(), PoolState::terminated);
      const auto* name = reinterpret_cast<const char*>(entry.values.data());
      event.pool_name.assign(name, strnlen(name, sizeof entry.values));
      break;
    }
    case EventKind::reconfigured:
    case EventKind::reconfigure_refused: event.detail = settings_of(entry); break;
    case EventKind::lock_contended:
      event.waited = view.span_of(entry.values[0]);
      event.site = view.label(entry.values[1]).site;
      break;
    case EventKind::phase_ended: {
      constexpr std::array outcomes{"pending", "under way", "completed", "failed", "overran", "skipped"};
      if (entry.argument() < outcomes.size()) event.detail = outcomes[entry.argument()];
      break;
    }
    default: break;
  }
  return event;
}

Event mark_of(const View& view, const Cut& cut) {
  return {.at = view.time_of(cut.first_kept.at),
          .kind = EventKind::history_cut,
          .tid = static_cast<std::int32_t>(high_half(cut.first_kept.what)),
          .detail = std::to_string(cut.lost) + " earlier " + cut.what + " were overwritten"};
}

// A pool that still has its block is named from the block. A destroyed pool is named from its state_changed events.
void name_pools(const View& view, std::vector<Event>& events) {
  std::unordered_map<PoolId, std::string> names;
  for (const PoolBlock* block : view.pools) {
    const PoolId id = block->id.get();
    std::string name = block->name.get();
    if (id != 0 && block->id.get() == id) names[id] = std::move(name);
  }
  for (const Event& event : events) {
    if (!event.pool_name.empty()) names.try_emplace(event.pool, event.pool_name);
  }
  for (Event& event : events) event.pool_name = names[event.pool];
}

}  // namespace

std::vector<Event> read_new_events(View& view, std::vector<RingReader>& readers, Cuts cuts) {
  view.refresh();
  readers.resize(view.threads.size());
  std::vector<const View::History*> histories(readers.size());
  for (const View::History& history : view.histories) {
    if (const std::uint64_t index = history.block->thread.get() - 1; index < histories.size())
      histories[index] = &history;
  }
  RawHistory raw;
  for (std::size_t i = 0; i < readers.size(); ++i) readers[i].read(*view.threads[i], histories[i], raw);
  std::vector<RawEvent>& entries = raw.events;
  // A task that was taken at once starts on the tick of its submission.
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i].position = i;
  std::ranges::sort(entries, {}, [](const RawEvent& entry) {
    return std::tuple(entry.at, entry.kind() != static_cast<std::uint64_t>(EventKind::submitted), entry.position);
  });

  view.refresh();  // for the labels of the newest
  std::vector<Event> events;
  events.reserve(entries.size());
  for (const RawEvent& entry : entries) {
    if (const auto kind = stored_enum(entry.kind(), EventKind::suspended)) events.push_back(decode(view, entry, *kind));
  }
  name_pools(view, events);
  if (cuts == Cuts::marked && !raw.cuts.empty()) {
    events.insert(events.begin(), raw.cuts.size(), {});
    std::ranges::transform(raw.cuts, events.begin(), [&](const Cut& cut) { return mark_of(view, cut); });
    std::ranges::stable_sort(events, {}, &Event::at);
  }
  return events;
}

}  // namespace poolstat::record
