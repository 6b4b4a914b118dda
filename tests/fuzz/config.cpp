#include "fuzzer.hpp"
#include "service/config_file.hpp"

using namespace poolstat;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    service::parse_config(std::string(fuzz::text_of(data, size)));
  } catch (const ConfigError&) {
    return 0;
  }
  return 0;
}
