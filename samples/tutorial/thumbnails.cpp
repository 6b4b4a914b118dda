// A service with a pool and an ordered shutdown. It has a bug: one of its tasks never ends.
// docs/shut-down-well.md explains the program, finds the bug and fixes it.
#include <iostream>
#include <poolstat/service.hpp>
#include <thread>

using namespace std::chrono_literals;

void make_thumbnail() { std::this_thread::sleep_for(50ms); }

void expire_cache() {
  for (;;) {
    // A real service would remove old thumbnails here.
    std::this_thread::sleep_for(30s);
  }
}

int main() {
  poolstat::Lifecycle app({.budget = 20s, .report_dir = "reports"});
  poolstat::Executor images({.name = "images", .core_threads = 3});

  images.post("expire-cache", expire_cache);
  std::jthread intake([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(100ms)) images.post("thumbnail", make_thumbnail);
  });

  app.phase("stop intake", [&] {
    intake.request_stop();
    intake.join();
  });
  app.phase("finish images", images, {.drain = 2s, .cancel = 1s});

  std::cout << "Serving\n" << std::flush;
  return app.run_until_signal();
}
