// A thread in each kind of wait, named after it. The main thread holds every lock.
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <array>
#include <condition_variable>
#include <cstdio>
#include <functional>
#include <future>
#include <mutex>
#include <shared_mutex>

#include "sample.hpp"

std::mutex plain_mutex;
std::timed_mutex timed_mutex;
std::shared_mutex written, being_read;
std::condition_variable never_notified;
sem_t never_posted;
pthread_barrier_t never_met;

// The call, the value and the memory of a contended mutex that the main thread holds; but it is some library's own.
struct {
  int word = 2, count = 0;
  pid_t owner = 0;
  std::array<int, 7> rest{1};
} look_alike;

std::atomic<int> started = 0;

pthread_t start(const char* name, const std::function<void()>& body) {
  const int before = started;
  std::thread thread([=] {
    sample::name_thread(name);
    ++started;
    body();
    _exit(3);  // no wait here ends
  });
  while (started == before) std::this_thread::yield();
  const pthread_t handle = thread.native_handle();
  new std::thread(std::move(thread));  // stays joinable
  return handle;
}

void start_lock_waits() {
  plain_mutex.lock();
  timed_mutex.lock();
  written.lock();
  being_read.lock_shared();
  FILE* stream = std::fopen("/dev/null", "w");
  flockfile(stream);
  look_alike.owner = gettid();

  const pthread_t first = start("mutex", [] { plain_mutex.lock(); });
  start("join", [=] { pthread_join(first, nullptr); });
  start("timed-mutex", [] { sample::must(timed_mutex.try_lock_for(1h)); });
  start("reader", [] { written.lock_shared(); });
  start("writer", [] { written.lock(); });
  start("after-readers", [] { being_read.lock(); });
  start("stdio", [=] { sample::must(std::fputs("line\n", stream) >= 0); });
  start("look-alike", [] { syscall(SYS_futex, &look_alike.word, FUTEX_WAIT_PRIVATE, 2, nullptr); });
}

void start_ownerless_waits() {
  sem_init(&never_posted, 0, 0);
  pthread_barrier_init(&never_met, nullptr, 2);
  start("condition", [] {
    std::mutex own;
    std::unique_lock lock(own);
    never_notified.wait_for(lock, 1h, [] { return false; });
  });
  start("semaphore", [] { sample::must(sem_wait(&never_posted) == 0); });
  start("barrier", [] { pthread_barrier_wait(&never_met); });
  start("future", [] {
    std::promise<void> promise;
    promise.get_future().wait();
  });
  start("sleep", [] { std::this_thread::sleep_for(30min); });
  start("signal", [] { pause(); });
}

void start_descriptor_waits() {
  static std::array<int, 2> pipe_ends{}, pair{};
  static char byte = 0;
  sample::must(pipe(pipe_ends.data()) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()) == 0);
  sample::must(write(pair[0], "hello", 5) == 5);
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  const sockaddr_un address{AF_UNIX, "control.sock"};
  sample::must(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
               listen(listener, 1) == 0);
  const int event = eventfd(0, 0);
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);

  start("pipe", [] { sample::must(read(pipe_ends[0], &byte, 1) == 1); });
  start("unix", [] { recv(pair[0], &byte, 1, 0); });
  start("accept", [=] { sample::must(accept(listener, nullptr, nullptr) >= 0); });
  start("terminal", [=] { sample::must(read(terminal, &byte, 1) == 1); });
  start("poll", [=] {
    std::array<pollfd, 3> set{{{event, POLLIN, 0}, {-1, POLLIN, 0}, {pipe_ends[0], POLLIN, 0}}};
    poll(set.data(), set.size(), 900'000);
  });
  start("epoll", [] {
    const int set = epoll_create1(0);
    epoll_event entry{.events = EPOLLIN};
    for (int i = 0; i < 100; ++i) epoll_ctl(set, EPOLL_CTL_ADD, eventfd(0, 0), &entry);
    while (true) epoll_wait(set, &entry, 1, -1);
  });
  start("splice", [] {
    std::array<int, 2> from{}, to{};
    sample::must(pipe(from.data()) == 0 && pipe(to.data()) == 0);
    splice(from[0], nullptr, to[1], nullptr, 1, 0);
  });
}

int main() {
  sample::begin();
  start_lock_waits();
  start_ownerless_waits();
  start_descriptor_waits();
  sample::ready();
  pause();
}
