#include <thread>

#include "commands.hpp"
#include "diagnose/record_alone.hpp"
#include "output.hpp"
#include "terminal.hpp"
#include "watched_process.hpp"

namespace poolstat::tool {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t history_length = 30;

class Watcher {
 public:
  explicit Watcher(model::Pid pid) : process_(pid), view_{.process_name = process_.proc().first_stat().name} {}

  [[nodiscard]] const model::LiveView& view() const { return view_; }

  void look() {
    view_.ended = !process_.proc().is_alive();
    if (view_.readings.size() > history_length) view_.readings.pop_front();
    view_.readings.push_back({Clock::now() - began_at_, process_.read()});
    view_.thread_names.clear();
    for (const record::Thread& thread : view_.readings.back().contents.threads) {
      if (const auto stat = process_.proc().stat(thread.tid)) view_.thread_names[thread.tid] = stat->name;
    }
    view_.findings = diagnose::findings_from_record(view_);
  }

 private:
  WatchedProcess process_;
  model::LiveView view_;
  Clock::time_point began_at_ = Clock::now();
};

// Calls `show` after each look, with the time of the next if there is to be one. It returns whether to go on.
void watch(Watcher& watcher, const TopArguments& arguments, const auto& show) {
  for (std::uint64_t looks = 1;; ++looks) {
    const Clock::time_point next = Clock::now() + arguments.interval;
    watcher.look();
    const bool is_last = watcher.view().ended || looks == arguments.count;
    if (!show(is_last ? std::nullopt : std::optional(next)) || is_last) return;
  }
}

}  // namespace

ExitStatus top(const Arguments& arguments) {
  Watcher watcher(arguments.pid);
  const render::TextOptions options = text_options(arguments);
  const auto print_lines = [&](std::optional<Clock::time_point> next) {
    print(render::to_text(watcher.view(), options, std::nullopt) + (next ? "\n" : ""));
    if (next) std::this_thread::sleep_until(*next);
    return true;
  };
  if (!ScopedTerminal::is_available()) {
    watch(watcher, arguments.top, print_lines);
    return ExitStatus::ok;
  }

  bool quit = false;
  {
    ScopedTerminal terminal;
    watch(watcher, arguments.top, [&](std::optional<Clock::time_point> next) {
      auto wake = ScopedTerminal::Wake::redraw;
      while (next && wake == ScopedTerminal::Wake::redraw) {
        ScopedTerminal::show(render::to_text(watcher.view(), options, ScopedTerminal::size()));
        wake = terminal.wait_until(*next);
      }
      quit = wake == ScopedTerminal::Wake::quit;
      return !quit;
    });
  }
  if (!quit) print_lines(std::nullopt);  // the last picture would vanish with the alternate screen
  return ExitStatus::ok;
}

}  // namespace poolstat::tool
