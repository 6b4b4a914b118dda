// A user's program: it has the installed tool check its own ledger.
#include <sys/wait.h>
#include <unistd.h>

#include <poolstat/executor.hpp>
#include <poolstat/probes.hpp>
#include <string>

int main(int count, char** words) {
  poolstat::Mutex lock("sum");
  poolstat::Executor pool({.name = "consumer"});
  poolstat::Future<int> sum = pool.submit("sum", [&] {
    const poolstat::Lock guard(lock);
    return 40 + 2;
  });
  if (sum.get() != 42) return 1;
  if (count < 2) return 0;

  const std::string pid = std::to_string(getpid());
  if (fork() == 0) _exit(execl(words[1], words[1], "check", pid.c_str(), nullptr));
  int status = 0;
  return wait(&status) > 0 && status == 0 ? 0 : 1;
}
