// Stacks that are known in advance, for every way of building. With a number, that many threads 20 frames deep; without
// one, a thread for each shape of frame that can mislead an unwinder.
#include <alloca.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "sample.hpp"

std::atomic<int> depth_reached = 0;  // also keeps each call from becoming a jump
std::atomic<int> parked = 0;
pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

[[gnu::noinline]] void park() {
  ++parked;
  pthread_mutex_lock(&held);
  ++depth_reached;
}

template <int Level>
void descend();

template <int Level>
[[gnu::always_inline]] inline void step() {
  descend<Level - 1>();
  ++depth_reached;
}

template <int Level>
[[gnu::noinline]] void descend() {
  if constexpr (Level == 0) {
    park();
  } else {
    step<Level>();
  }
  ++depth_reached;
}

// Leaves return addresses and saved frame pointers in the part of the stack that the next call will own.
[[gnu::noinline]] void litter(int levels) {
  static void (*volatile again)(int) = litter;
  if (levels > 0) again(levels - 1);
  ++depth_reached;
}

[[gnu::noinline]] void wait_with_buffer() {
  std::array<char, 700> untouched;
  ++parked;
  sample::must(read(-1, untouched.data(), 0) < 0);
  pthread_mutex_lock(&held);
  ++depth_reached;
}

[[gnu::noinline]] void wait_with_alloca(std::size_t size) {
  char* untouched = static_cast<char*>(alloca(size));
  ++parked;
  sample::must(read(-1, untouched, 0) < 0);
  pause();
  ++depth_reached;
}

[[gnu::noinline]] void over_stale_frames(bool with_alloca) {
  static void (*volatile through_pointer)() = wait_with_buffer;
  litter(60);
  if (with_alloca) wait_with_alloca(600 + parked);
  if (!with_alloca) through_pointer();
  ++depth_reached;
}

[[gnu::noinline]] void on_signal(int /*signal*/) {
  park();
  ++depth_reached;
}

[[gnu::noinline]] void get_interrupted(bool own_stack) {
  std::vector<char> stack(1 << 16);
  const stack_t alternative{.ss_sp = stack.data(), .ss_size = stack.size()};
  if (own_stack) sigaltstack(&alternative, nullptr);
  sample::must(std::raise(SIGUSR1) == 0);
  ++depth_reached;
}

template <class Table>
[[gnu::noinline]] void look_up(const Table& table) {
  park();
  depth_reached += static_cast<int>(table.size());
}

[[gnu::noinline]] void recurse(int levels) {
  levels > 0 ? recurse(levels - 1) : park();
  ++depth_reached;
}

struct Shape {
  const char* name;
  void (*body)();
};

void* enter(void* argument) {
  const auto& shape = *static_cast<const Shape*>(argument);
  sample::name_thread(shape.name);
  shape.body();
  return nullptr;
}

int main(int count, char** words) {
  static std::array<Shape, 7> shapes{{
      {"deep", descend<19>},
      {"buffer", [] { over_stale_frames(false); }},
      {"alloca", [] { over_stale_frames(true); }},
      {"handler", [] { get_interrupted(false); }},
      {"alternate", [] { get_interrupted(true); }},
      {"template", [] { look_up(std::map<std::string, std::vector<int>>()); }},
      {"endless", [] { recurse(1500); }},
  }};
  const bool all_deep = !sample::begin(count, words).empty();
  const long threads = all_deep ? std::strtol(words[1], nullptr, 10) : std::ssize(shapes);
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGUSR1, &action, nullptr);
  pthread_mutex_lock(&held);

  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, std::size_t{256} << 10);
  for (long i = 0; i < threads; ++i) {
    pthread_t thread{};
    sample::must(pthread_create(&thread, &small_stack, enter, &shapes.at(all_deep ? 0 : i)) == 0);
  }
  while (parked < threads) usleep(1000);
  sample::ready();
  pause();
}
