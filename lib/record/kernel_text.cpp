#include "record/kernel_text.hpp"

#include <array>
#include <cstdio>
#include <memory>

namespace poolstat::record {

std::string kernel_text(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "re"));
  std::string text;
  std::array<char, 1024> buffer{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file.get()));
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace poolstat::record
