#include "service/text_output.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

namespace poolstat::service {
namespace {

constexpr int poll_timeout_milliseconds = 50;

// Holds back the signals by which a failed write would end the process, and discards them.
class ScopedQuietWrites {
 public:
  ScopedQuietWrites() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPIPE);
    sigaddset(&signals_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals_, &earlier_);
  }
  ScopedQuietWrites(const ScopedQuietWrites&) = delete;
  ScopedQuietWrites& operator=(const ScopedQuietWrites&) = delete;
  ~ScopedQuietWrites() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

  void discard_signal() const {
    const timespec at_once{};
    sigtimedwait(&signals_, nullptr, &at_once);
  }

 private:
  sigset_t signals_{}, earlier_{};
};

}  // namespace

std::string_view describe(std::errc error) {
#if __GLIBC_PREREQ(2, 32)
  const char* text = strerrordesc_np(static_cast<int>(error));
#else
  const char* text = std::strerror(static_cast<int>(error));
#endif
  return text != nullptr ? text : "Unknown error";
}

void print(std::string_view text) {
  const ScopedQuietWrites quiet;
  while (!text.empty()) {
    pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
    const int ready = poll(&output, 1, poll_timeout_milliseconds);
    if (ready < 0 && errno == EINTR) continue;
    if (ready <= 0) return;
    // A pipe that has room at all has room for PIPE_BUF bytes.
    const ssize_t count = write(STDERR_FILENO, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (count < 0 && (errno == EPIPE || errno == EFBIG)) quiet.discard_signal();
    if (count <= 0) return;
    text.remove_prefix(static_cast<std::size_t>(count));
  }
}

}  // namespace poolstat::service
