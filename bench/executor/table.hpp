// Running contenders side by side, and printing what came of it.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace poolstat::bench {

using Clock = std::chrono::steady_clock;

inline double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

struct Contender {
  std::string name;
  std::function<double()> measure;  // nanoseconds; less is better
};

// A median, with the quartiles as its spread.
struct Figure {
  std::string name;
  double low = 0, median = 0, high = 0;
};

[[nodiscard]] Figure summarise(std::string name, std::vector<double> samples);

// Takes turns, so that a change in the machine's mood falls on all alike. The first round only warms up.
[[nodiscard]] std::vector<Figure> compare(const std::vector<Contender>& contenders, int rounds);

class Table {
 public:
  static constexpr int rounds = 9;

  Table(std::string filter, int cores) : filter_(std::move(filter)), cores_(cores) {}
  [[nodiscard]] bool wants(const std::string& row) const { return row.find(filter_) != std::string::npos; }

  // Prints how many times faster the first contender is than the fastest of the others. `target` is for two cores. On
  // one, the target is that no peer is faster.
  void race(const std::string& row, double target, const std::vector<Contender>& contenders) const;

  static void print(const std::string& row, const std::string& result, const std::string& target, bool reached,
                    const std::vector<Figure>& figures = {});

 private:
  std::string filter_;
  int cores_;
};

[[nodiscard]] std::string fixed(double value, int decimals);

// The groups of rows.
void measure_throughput(const Table& table);
void measure_async(const Table& table);
void measure_costs(const Table& table);
void measure_memory(const Table& table);  // wants a process that has not used the library yet

}  // namespace poolstat::bench
