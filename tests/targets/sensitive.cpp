// Notices any harm, and then ends with a line that says what it was.
//   blocked     threads in the calls that a stop breaks off
//   event-loop  the same calls at full speed, with writes that are larger than any buffer
//   bursts      computes for long enough to be stopped, between such calls
//   signals     spins, counts SIGRTMIN, and prints the count on SIGUSR1
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <vector>

#include "sample.hpp"

using Ends = std::array<int, 2>;

void expect(bool unharmed, const char* call) {
  if (unharmed) return;
  std::printf("harmed in %s: %s\n", call, std::strerror(errno));
  sample::must(std::fflush(stdout) == 0);
  _exit(1);
}

template <class Body>
void start(const char* name, Body body) {
  std::thread([=] {
    sample::name_thread(name);
    body();
  }).detach();
}

Ends make_ends(bool is_socket) {
  Ends ends{};
  sample::must((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) : pipe(ends.data())) == 0);
  return ends;
}

void write_whole(int descriptor, bool is_socket) {
  static const std::vector<char> block(300'000);
  const ssize_t count =
      is_socket ? send(descriptor, block.data(), block.size(), 0) : write(descriptor, block.data(), block.size());
  expect(count == std::ssize(block), is_socket ? "send" : "write");
}

void block() {
  start("epoll", [] {
    epoll_event event{};
    epoll_wait(epoll_create1(0), &event, 1, -1);
    expect(false, "epoll_wait");
  });
  start("sigtimedwait", [] {
    sigset_t set;
    sigemptyset(&set);
    const timespec hour{3600, 0};
    sigtimedwait(&set, nullptr, &hour);
    expect(false, "sigtimedwait");
  });
  start("recv", [] {
    const int socket = make_ends(true)[0];
    const timeval hour{3600, 0};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour);
    char byte = 0;
    recv(socket, &byte, 1, 0);
    expect(false, "recv");
  });
  start("write", [] { write_whole(make_ends(false)[1], false); });
}

void compute_for(std::chrono::microseconds span) {
  for (const auto end = std::chrono::steady_clock::now() + span; std::chrono::steady_clock::now() < end;) {
  }
}

[[noreturn]] void event_loop(const std::array<Ends, 2>& streams) {
  const int events = epoll_create1(0);
  for (const Ends& ends : streams) {
    epoll_event event{.events = EPOLLIN, .data = {.fd = ends[0]}};
    epoll_ctl(events, EPOLL_CTL_ADD, ends[0], &event);
  }
  std::vector<char> buffer(16384);
  while (true) {
    epoll_event event{};
    expect(epoll_wait(events, &event, 1, -1) == 1, "epoll_wait");
    expect(read(event.data.fd, buffer.data(), buffer.size()) > 0, "read");
  }
}

void stream(std::chrono::microseconds between_writes) {
  const std::array streams{make_ends(false), make_ends(true)};
  start("loop", [=] { event_loop(streams); });
  start("producer", [=] {
    for (bool is_socket = false;; is_socket = !is_socket) {
      compute_for(between_writes);
      write_whole(streams.at(is_socket ? 1 : 0)[1], is_socket);
    }
  });
}

std::atomic<int> signals_seen = 0;

void print_count(int /*signal*/) {
  std::array<char, 32> line{'['};
  char* end = std::to_chars(line.data() + 1, line.end() - 1, signals_seen.load()).ptr;
  *end++ = ']';
  sample::must(write(STDOUT_FILENO, line.data(), static_cast<std::size_t>(end - line.data())) > 0);
}

int main(int count, char** words) {
  const std::string_view mode = sample::begin(count, words);
  if (mode == "blocked") block();
  if (mode == "event-loop") stream(0us);
  if (mode == "bursts") stream(30ms);
  struct sigaction action{};
  action.sa_handler = [](int) { ++signals_seen; };
  sigaction(SIGRTMIN, &action, nullptr);
  action.sa_handler = print_count;
  sigaction(SIGUSR1, &action, nullptr);
  sample::ready();
  while (mode == "signals") compute_for(1s);
  while (true) pause();
}
