// A mutator for files of 64-bit words, most of them zero. libFuzzer's own would shift them out of place.
#pragma once

#include <array>
#include <cstring>
#include <random>

#include "fuzzer.hpp"

namespace poolstat::fuzz {

inline std::size_t mutate_words(std::uint8_t* data, std::size_t size, std::size_t limit, unsigned seed) {
  constexpr std::size_t word_bytes = sizeof(std::uint64_t);
  const std::size_t count = size / word_bytes;
  std::mt19937_64 random(seed);
  if (count < 16 || random() % 32 == 0) return LLVMFuzzerMutate(data, size, limit);
  const auto word_at = [&](std::size_t index) {
    std::uint64_t word = 0;
    std::memcpy(&word, data + index % count * word_bytes, word_bytes);
    return word;
  };
  const auto one_in_use = [&] {
    std::size_t index = random() % count;
    for (int tries = 0; tries < 1000 && word_at(index) == 0; ++tries) index = random() % count;
    return index;
  };
  const std::size_t index = (one_in_use() + (random() % 2 == 0 ? 0 : random() % 8)) % count;
  const std::uint64_t power = std::uint64_t{1} << (random() % 64);
  const std::array choices{
      random() % 8, power, power - 1, 0 - power, word_at(index) ^ power, word_at(index) + 1, word_at(one_in_use())};
  std::memcpy(data + index * word_bytes, &choices.at(random() % choices.size()), word_bytes);
  if (random() % 4 == 0) LLVMFuzzerMutate(data + index * word_bytes, word_bytes, word_bytes);
  return size;
}

}  // namespace poolstat::fuzz
