#include "service/notify_socket.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include "service/text_output.hpp"

namespace poolstat::service {

NotifySocket::NotifySocket() {
  // Not secure_getenv, which hides it from a program with file capabilities. sd_notify reads it in the same way.
  const char* variable = std::getenv("NOTIFY_SOCKET");
  const std::string_view name = variable != nullptr ? variable : "";
  if (name.size() < 2 || name.size() >= sizeof address_.sun_path || (name[0] != '/' && name[0] != '@')) return;
  name.copy(address_.sun_path, name.size());
  if (name[0] == '@') address_.sun_path[0] = '\0';
  address_bytes_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
}

void NotifySocket::status(std::string text) {
  std::ranges::replace(text, '\n', ' ');  // a phase's name must not start another assignment
  if (text == status_) return;
  status_ = std::move(text);
  send("STATUS=" + status_ + '\n');
}

void NotifySocket::extend_timeout(record::Span from_now) const {
  send("EXTEND_TIMEOUT_USEC=" + std::to_string(from_now / std::chrono::microseconds(1)) + '\n');
}

bool NotifySocket::send(std::string_view message) const {
  if (!is_set()) return true;
  const int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool is_sent =
      descriptor >= 0 && sendto(descriptor, message.data(), message.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
                                reinterpret_cast<const sockaddr*>(&address_), address_bytes_) >= 0;
  const int error = errno;
  if (descriptor >= 0) close(descriptor);
  if (!is_sent && error == EAFNOSUPPORT && message.starts_with("READY=1"))
    print_message("cannot tell systemd that the service is ready: add AF_UNIX to RestrictAddressFamilies=");
  return is_sent || std::ranges::count(std::array{EAGAIN, EINTR, ENOBUFS, ENOMEM, EMFILE, ENFILE}, error) == 0;
}

}  // namespace poolstat::service
