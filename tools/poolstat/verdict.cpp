#include "commands.hpp"
#include "diagnose/diagnose.hpp"
#include "output.hpp"

namespace poolstat::tool {

ExitStatus verdict(const Arguments& arguments) {
  constexpr std::size_t process_limit = 6;  // each takes a window of its own

  model::Snapshot snapshot = capture::capture_process(arguments.pid, arguments.capture);
  // Whoever runs the tool straight after the signal may catch the exit on its way to the hang.
  if (diagnose::gaps_in(snapshot, arguments.exiting).late_wait) {
    try {
      snapshot = capture::capture_process(arguments.pid, arguments.capture);
    } catch (const capture::CannotLook&) {
      snapshot.processes.front().ended = true;
    }
  }
  while (snapshot.processes.size() < process_limit) {
    const auto next = diagnose::gaps_in(snapshot, arguments.exiting).process;
    if (!next) break;
    capture::capture_related_process(*next, arguments.capture, snapshot);
  }
  return present(diagnose::diagnose(snapshot, arguments.exiting), arguments);
}

}  // namespace poolstat::tool
