// No hang: an exit that takes ten seconds or more, and then ends by itself. By variant, main "joins" threads that end
// in turn, "sends" to a slow reader, joins a thread that "writes" large blocks, or "reads" a child's output. In
// "no-term" it ignores SIGTERM while it writes a file. In "any-child" it waits for either of two children: one is
// paused, and the other is writing its file. The files are in the current folder. In "grace" it gives a client twenty
// seconds to leave, and then disconnects it.
//
// expect joins --exiting --window 500ms: draining
// expect sends --exiting --window 500ms: draining
// expect writes --exiting: draining | says checkpoint.dat
// expect reads --exiting: draining
// expect no-term --exiting: draining | says journal.dat
// expect any-child --exiting: draining
// expect grace --exiting: unknown | says whether the exit goes on then could not be told
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <string>
#include <vector>

#include "sample.hpp"
#include "slow_file.hpp"

void start_child(const char* name, const auto& work) {
  if (fork() != 0) return;
  sample::begin();
  sample::name_thread(name);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  work();
  _exit(0);
}

void join_in_turn() {
  std::vector<std::thread> sessions;
  sessions.reserve(64);
  for (int i = 1; i <= 64; ++i) sessions.emplace_back([i] { std::this_thread::sleep_for(i * 160ms); });
  sample::ready();
  for (std::thread& session : sessions) session.join();
}

void allow_grace_period() {
  static std::mutex mutex;
  static std::condition_variable client_left;
  static int clients = 1;
  std::array<int, 2> ends{};
  sample::must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const std::jthread session([&] {
    for (char byte = 0; read(ends[0], &byte, 1) > 0;) continue;
    const std::lock_guard lock(mutex);
    --clients;
    client_left.notify_all();
  });
  sample::ready();
  std::unique_lock lock(mutex);
  if (!client_left.wait_for(lock, 20s, [] { return clients == 0; })) shutdown(ends[0], SHUT_RDWR);
}

void send_backlog() {
  std::array<int, 2> ends{};
  sample::must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  std::string block(32 << 10, '.');
  start_child("reader", [&] {
    close(ends[0]);
    while (recv(ends[1], block.data(), block.size(), 0) > 0) std::this_thread::sleep_for(10ms);
  });
  close(ends[1]);
  sample::ready();
  for (int i = 0; i < 3000; ++i) sample::must(send(ends[0], block.data(), block.size(), 0) > 0);
}

void write_checkpoint() {
  sample::name_thread("checkpointer");
  const int file = open("checkpoint.dat", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const std::string block(256 << 10, '.');
  sample::ready();
  for (int i = 0; i < 300; ++i) {
    sample::must(write(file, block.data(), block.size()) > 0);
    std::this_thread::sleep_for(50ms);
  }
}

void read_child_output() {
  std::array<int, 2> ends{};
  sample::must(pipe(ends.data()) == 0);
  start_child("printer", [&] {
    for (int i = 0; i < 1000; ++i, std::this_thread::sleep_for(30ms)) sample::must(write(ends[1], "done\n", 5) == 5);
  });
  close(ends[1]);
  sample::ready();
  for (std::array<char, 80> line{}; read(ends[0], line.data(), line.size()) > 0;) {
  }
}

void flush_ignoring_sigterm() {
  sample::must(std::signal(SIGTERM, SIG_IGN) != SIG_ERR);
  kill(getpid(), SIGTERM);
  sample::ready();
  write_slowly("journal.dat");
}

void wait_for_any_child() {
  start_child("standby", pause);
  start_child("archiver", [] {
    sample::ready();
    write_slowly("archive.dat");
  });
  wait(nullptr);
}

int main(int count, char** words) {
  const std::string_view variant = sample::begin(count, words);
  if (variant == "joins") join_in_turn();
  if (variant == "sends") send_backlog();
  if (variant == "writes") std::thread(write_checkpoint).join();
  if (variant == "reads") read_child_output();
  if (variant == "no-term") flush_ignoring_sigterm();
  if (variant == "any-child") wait_for_any_child();
  if (variant == "grace") allow_grace_period();
}
