// A parallel_for at exit is slow, but gets through its rows. In variant "stuck" one row waits for a pipe for ever.
//
// expect --exiting: draining note backlog | says in a parallel_for | says to go
// expect stuck --exiting: stuck blocked-in-io | root export | at read(
#include <poolstat/task_group.hpp>

#include <array>

#include "sample.hpp"

int main(int count, char** words) {
  const bool is_stuck = sample::begin(count, words) == "stuck";
  std::array<int, 2> ends{};
  sample::must(pipe(ends.data()) == 0);
  poolstat::Executor pool({.name = "export", .core_threads = 2});
  poolstat::parallel_for(pool, "write rows", 0, is_stuck ? 1 : 100'000, [&](int row) {
    if (row == 0) sample::ready();
    char answer = 0;
    if (row == 0 && is_stuck) sample::must(read(ends[0], &answer, 1) == 1);
    std::this_thread::sleep_for(10ms);
  });
}
