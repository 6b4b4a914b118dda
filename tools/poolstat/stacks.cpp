#include "commands.hpp"
#include "diagnose/diagnose.hpp"
#include "output.hpp"

namespace poolstat::tool {

ExitStatus stacks(const Arguments& arguments) {
  capture::Options options = arguments.capture;
  options.window = {};
  return present(diagnose::describe_stacks(capture::capture_process(arguments.pid, options)), arguments);
}

}  // namespace poolstat::tool
