// The executor against its peers and its targets. docs/performance.md gives the method.
//
//   executor_bench [ROW [CORES]]    only the rows whose name contains ROW, and only on 1 or 2 cores
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <exception>
#include <string>

#include "table.hpp"

namespace {

using poolstat::bench::Table;

// False if there are fewer.
bool confine_to(int cores) {
  cpu_set_t allowed{};
  cpu_set_t chosen{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&chosen) < cores; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &chosen);
  }
  return CPU_COUNT(&chosen) == cores && sched_setaffinity(0, sizeof chosen, &chosen) == 0;
}

int measure_on(int cores, const Table& table) try {
  if (!confine_to(cores)) {
    std::printf("\nThis process may not use %d cores.\n", cores);
    return 0;
  }
  std::printf("\n%-38s %-22s %s\n", cores == 1 ? "ON ONE CORE" : "ON TWO CORES", "result", "target");
  poolstat::bench::measure_memory(table);
  poolstat::bench::measure_costs(table);
  poolstat::bench::measure_throughput(table);
  poolstat::bench::measure_async(table);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "executor_bench: %s\n", error.what());
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string only_cores = argc > 2 ? argv[2] : "";
  if (argc > 3 || (!only_cores.empty() && only_cores != "1" && only_cores != "2")) {
    std::fputs("usage: executor_bench [ROW [1|2]]\n", stderr);
    return 2;
  }
  std::puts("Times are for one task or operation: the median, and the quartiles in brackets.");
  for (const int cores : {2, 1}) {
    if (!only_cores.empty() && only_cores != std::to_string(cores)) continue;
    // A process for each, since oneTBB reads the affinity once and the memory rows need a fresh start.
    std::fflush(stdout);
    const pid_t child = fork();
    if (child == 0) return measure_on(cores, Table(argc > 1 ? argv[1] : "", cores));
    int status = 1;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0) return 1;
  }
}
