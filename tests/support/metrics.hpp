#pragma once

#include <stdexcept>
#include <string>

namespace poolstat::test {

// The value of a series, spelled with its labels, in Prometheus text. Throws unless it is there exactly once.
inline double value_of(const std::string& metrics, const std::string& series) {
  const std::string start = '\n' + series + ' ';
  const std::size_t at = metrics.find(start);
  if (at == std::string::npos || at != metrics.rfind(start)) {
    throw std::runtime_error("there is not just one " + series + " in:\n" + metrics);
  }
  return std::stod(metrics.substr(at + start.size()));
}

}  // namespace poolstat::test
