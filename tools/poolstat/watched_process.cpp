#include "watched_process.hpp"

#include <algorithm>

namespace poolstat::tool {
namespace {

// A plug-in or an exec may bring a new record. The search reads every descriptor's link, so it is kept rare.
constexpr auto search_interval = std::chrono::seconds(5);

}  // namespace

WatchedProcess::WatchedProcess(model::Pid pid)
    : proc_(capture::Proc::open(pid)), records_(capture::Records::open(proc_)) {}

record::Contents WatchedProcess::read() {
  const auto now = std::chrono::steady_clock::now();
  if (now - searched_at_ > search_interval && proc_.is_alive()) {
    searched_at_ = now;
    // Keep the old readers unless the pools differ: new readers would calibrate the clock slightly differently.
    capture::Records found(proc_);
    const auto name = &record::Pool::name;
    if (!found.empty() &&
        !std::ranges::equal(found.read().recording.pools, records_.read().recording.pools, {}, name, name)) {
      records_ = std::move(found);
    }
  }

  capture::RecordReading reading = records_.read();
  if (!reading.failure.empty()) throw capture::ReadFailure(reading.failure);
  record::Contents contents{.owner = {.pid = proc_.pid()},
                            .pools = std::move(reading.recording.pools),
                            .threads = std::move(reading.recording.dead_threads),
                            .hold_counters = std::move(reading.recording.hold_counters),
                            .lifecycle = std::move(reading.recording.lifecycle),
                            .unknowns = std::move(reading.unknowns),
                            .awaits = std::move(reading.recording.awaits)};
  for (auto& [tid, slot] : reading.slots) contents.threads.push_back(std::move(slot));
  return contents;
}

}  // namespace poolstat::tool
