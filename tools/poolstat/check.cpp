#include "commands.hpp"
#include "diagnose/diagnose.hpp"
#include "output.hpp"

namespace poolstat::tool {

ExitStatus check(const Arguments& arguments) {
  return present(diagnose::check_ledgers(capture::capture_records(arguments.pid)), arguments);
}

}  // namespace poolstat::tool
