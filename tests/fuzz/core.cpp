#include "capture/post_mortem.hpp"
#include "capture/proc.hpp"
#include "diagnose/diagnose.hpp"
#include "words.hpp"

using namespace poolstat;

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t limit, unsigned seed) {
  return fuzz::mutate_words(data, size, limit, seed);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const fuzz::InputFile file(data, size);
  try {
    fuzz::show(diagnose::diagnose(capture::capture_core(file.path(), {}), true));
  } catch (const capture::CannotLook&) {
    return 0;
  }
  return 0;
}
