#include "terminal.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "output.hpp"

namespace poolstat::tool {
namespace {

// The alternate screen, no cursor, no wrapping of long lines; and their undoing.
constexpr const char* take_screen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr const char* give_back_screen = "\x1b[?7h\x1b[?25h\x1b[?1049l";

int take_signals(sigset_t& earlier_mask) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) sigaddset(&signals, signal);
  const int descriptor = signalfd(-1, &signals, SFD_CLOEXEC);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  sigprocmask(SIG_BLOCK, &signals, &earlier_mask);
  return descriptor;
}

void send(const char* codes) {
  std::fputs(codes, stdout);
  std::fflush(stdout);
}

}  // namespace

bool ScopedTerminal::is_available() {
  const char* kind = std::getenv("TERM");
  return isatty(STDOUT_FILENO) == 1 && kind != nullptr && std::string_view(kind) != "dumb";
}

ScopedTerminal::ScopedTerminal() : signals_(take_signals(earlier_mask_)) { enter(); }

ScopedTerminal::~ScopedTerminal() {
  leave();
  sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

void ScopedTerminal::enter() {
  if (termios mode{}; tcgetattr(STDIN_FILENO, &mode) == 0) {
    earlier_mode_ = mode;
    mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    mode.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &mode);
  }
  send(take_screen);
}

void ScopedTerminal::leave() {
  send(give_back_screen);
  if (earlier_mode_) tcsetattr(STDIN_FILENO, TCSANOW, &*earlier_mode_);
}

render::Screen ScopedTerminal::size() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {80, 24};
  return {size.ws_col, size.ws_row};
}

// Drawn over the last picture in one write, so that nothing flickers.
void ScopedTerminal::show(std::string_view lines) {
  if (lines.ends_with('\n')) lines.remove_suffix(1);  // it would scroll a full screen
  const std::size_t rows = std::ranges::count(lines, '\n') + 1;
  std::string codes = "\x1b[H\x1b[2K";
  for (const char byte : lines) codes += byte == '\n' ? std::string("\r\n\x1b[2K") : std::string(1, byte);
  print(rows < size().rows ? codes + "\r\n\x1b[J" : codes);
}

ScopedTerminal::Wake ScopedTerminal::wait_until(std::chrono::steady_clock::time_point deadline) {
  std::array<pollfd, 2> sources{{{signals_.get(), POLLIN}, {earlier_mode_ ? STDIN_FILENO : -1, POLLIN}}};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  if (poll(sources.data(), sources.size(), std::max(0, static_cast<int>(left.count()))) == 0) return Wake::time;

  if (signalfd_siginfo signal{}; sources[0].revents != 0 && read(signals_.get(), &signal, sizeof signal) > 0) {
    if (signal.ssi_signo == SIGTSTP) {
      leave();
      raise(SIGSTOP);
      enter();
    } else if (signal.ssi_signo != SIGWINCH) {
      return Wake::quit;
    }
  } else if (char key = 0; sources[1].revents != 0) {
    if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q') return Wake::quit;
  }
  return Wake::redraw;
}

}  // namespace poolstat::tool
