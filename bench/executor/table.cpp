#include "table.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

namespace poolstat::bench {

Figure summarise(std::string name, std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t last = samples.size() - 1;
  return {std::move(name), samples[last / 4], samples[last / 2], samples[last - last / 4]};
}

std::vector<Figure> compare(const std::vector<Contender>& contenders, int rounds) {
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = 0; round <= rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const double sample = contenders[i].measure();
      if (round != 0) samples[i].push_back(sample);
    }
  }
  std::vector<Figure> figures;
  figures.reserve(contenders.size());
  for (std::size_t i = 0; i < contenders.size(); ++i) figures.push_back(summarise(contenders[i].name, samples[i]));
  return figures;
}

std::string fixed(double value, int decimals) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, value);
  return text.data();
}

void Table::race(const std::string& row, double target, const std::vector<Contender>& contenders) const {
  if (!wants(row)) return;
  if (cores_ == 1) target = std::min(target, 1.0);
  const std::vector<Figure> figures = compare(contenders, rounds);
  const Figure& fastest = *std::ranges::min_element(figures.begin() + 1, figures.end(), {}, &Figure::median);
  const double ratio = fastest.median / figures[0].median;
  print(row, fixed(ratio, 2) + "x " + fastest.name, fixed(target, 2) + "x the fastest peer", ratio >= target, figures);
}

void Table::print(const std::string& row, const std::string& result, const std::string& target, bool reached,
                  const std::vector<Figure>& figures) {
  std::printf("%-38s %-22s %-26s %s\n", row.c_str(), result.c_str(), target.c_str(), reached ? "reached" : "SHORT");
  for (const Figure& figure : figures) {
    const int decimals = figure.median < 100 ? 1 : 0;
    std::printf("    %-22s %8s ns  (%s to %s)\n", figure.name.c_str(), fixed(figure.median, decimals).c_str(),
                fixed(figure.low, decimals).c_str(), fixed(figure.high, decimals).c_str());
  }
  std::fflush(stdout);
}

}  // namespace poolstat::bench
