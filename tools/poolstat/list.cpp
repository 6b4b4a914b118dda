#include "commands.hpp"
#include "output.hpp"

namespace poolstat::tool {

ExitStatus list(const Arguments& arguments) {
  print_result(capture::list_instrumented_processes(), arguments);
  return ExitStatus::ok;
}

}  // namespace poolstat::tool
