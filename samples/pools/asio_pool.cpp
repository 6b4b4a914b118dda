// An asio::thread_pool with a PoolProbe. It drops its queue when it is stopped, and says nothing; the probe does.
//
// Run it and look at it with `poolstat PID`. Press Enter, and look again.
#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <cstdio>
#include <poolstat/probes.hpp>

int main() {  // NOLINT(bugprone-exception-escape): a sample may end so
  poolstat::PoolProbe probe("asio");
  {
    asio::thread_pool pool(1);
    const auto read_command = [&] {
      std::puts("One task is running and three are queued. Enter stops the pool.");
      std::fflush(stdout);
      std::getchar();
      pool.stop();
    };
    asio::post(pool, probe.wrap("read-command", read_command));
    for (int i = 0; i < 3; ++i) asio::post(pool, probe.wrap("flush", [] { std::puts("flushed"); }));
    pool.join();
  }

  std::printf("%llu tasks never ran. Enter exits.\n", static_cast<unsigned long long>(probe.ledger().abandoned));
  std::fflush(stdout);
  std::getchar();
}
