// What recording adds to one operation on one thread.
#include <mutex>
#include <poolstat/mutex.hpp>
#include <thread>

#include "record/thread_writer.hpp"
#include "table.hpp"

namespace poolstat::bench {
namespace {

constexpr int rounds = 15;

template <class Operation>
Contender timed(std::string name, Operation operation) {
  return {std::move(name), [operation] {
            constexpr int repeats = 2'000'000;
            const auto start = Clock::now();
            for (int i = 0; i < repeats; ++i) operation();
            return nanoseconds_since(start) / repeats;
          }};
}

}  // namespace

void measure_costs(const Table& table) {
  std::thread([] {}).join();  // glibc's mutex skips its atomic instructions until a process has had a second thread
  const Contender clock = timed("reading the clock", [] { asm volatile("" : : "r"(record::now())); });

  if (const std::string row = "recording one event"; table.wants(row)) {
    const auto record_event = [] {
      record::ThreadWriter::current().event(record::EventKind::started, record::now(), {1, 2, 3});
    };
    const std::vector<Figure> figures = compare({timed("an event", record_event), clock}, rounds);
    const double ratio = figures[0].median / figures[1].median;
    Table::print(row, fixed(ratio, 2) + "x the clock", "at most 1.3x", ratio <= 1.3, figures);
  }

  if (const std::string row = "uncontended Mutex"; table.wants(row)) {
    Mutex ours("benchmark");
    std::mutex standard;
    const std::vector<Figure> figures =
        compare({timed("poolstat::Mutex", [&] { const std::lock_guard lock(ours); }),
                 timed("std::mutex", [&] { const std::lock_guard lock(standard); }), clock},
                rounds);
    const double extra = figures[0].median - figures[1].median;
    const double allowed = figures[2].median + 5;
    Table::print(row, fixed(extra, 1) + " ns more", "at most " + fixed(allowed, 1) + " ns more", extra <= allowed,
                 figures);
  }
}

}  // namespace poolstat::bench
