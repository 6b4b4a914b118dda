// blocked-in-io: the shutdown joins a network thread that nothing wakes. It waits in accept or, by variant, in "recv",
// "poll", "select" or "epoll". In "closed" the shutdown closes the socket first, which does not wake it either.
//
// expect --exiting: stuck blocked-in-io | root server | at must(accept | says TCP socket listening on 127.0.0.1:
// expect recv --exiting: stuck blocked-in-io | root server | at must(recv | says TCP connection to 127.0.0.1:
// expect poll --exiting: stuck blocked-in-io | root server | at must(poll | says poll on a TCP connection
// expect select --exiting: stuck blocked-in-io | root server | at must(select | says listening
// expect epoll --exiting: stuck blocked-in-io | root server | at must(epoll_wait | says 2 descriptors
//   | says open in client
// expect closed --exiting: stuck blocked-in-io | root server | at must(accept | says closed after the call began
#include <arpa/inet.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <atomic>
#include <fstream>
#include <string>

#include "sample.hpp"

std::atomic<pid_t> server_tid = 0;

void serve(std::string_view call, int listener, int client) {
  sample::name_thread("server");
  const int events = epoll_create1(0);
  epoll_event event{.events = EPOLLIN};
  for (const int socket : {listener, client}) epoll_ctl(events, EPOLL_CTL_ADD, socket, &event);
  pollfd entry{.fd = client, .events = POLLIN};
  fd_set readable;
  FD_ZERO(&readable);
  FD_SET(listener, &readable);
  char byte = 0;
  server_tid = gettid();

  if (call == "recv") sample::must(recv(client, &byte, 1, 0) == 1);
  if (call == "poll") sample::must(poll(&entry, 1, -1) == 1);
  if (call == "select") sample::must(select(listener + 1, &readable, nullptr, nullptr, nullptr) == 1);
  if (call == "epoll") sample::must(epoll_wait(events, &event, 1, -1) == 1);
  sample::must(accept(listener, nullptr, nullptr) >= 0);
}

[[noreturn]] void idle_client(const sockaddr_in& address) {
  sample::begin();
  sample::name_thread("client");
  sample::must(connect(socket(AF_INET, SOCK_STREAM, 0), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
               0);
  std::this_thread::sleep_for(1h);
  _exit(0);
}

void wait_until_accepting() {
  for (long call = 0; call != SYS_accept; std::this_thread::sleep_for(1ms)) {
    std::ifstream("/proc/self/task/" + std::to_string(server_tid) + "/syscall") >> call;
  }
}

int main(int count, char** words) {
  const std::string_view variant = sample::begin(count, words);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  sample::must(bind(listener, reinterpret_cast<sockaddr*>(&address), length) == 0 && listen(listener, 1) == 0);
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &length);
  if (fork() == 0) idle_client(address);

  std::thread server(serve, variant, listener, accept(listener, nullptr, nullptr));
  if (variant == "closed") {
    wait_until_accepting();
    close(listener);
  }
  sample::ready();
  server.join();
}
