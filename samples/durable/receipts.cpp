// receipts STORE [ORDER]...
//
// Sends a receipt for each order, but has time for only a few. Run it again, or kill it and run it again, and it goes
// on where it was. `poolstat jobs STORE list` shows how far it has got.
#include <iostream>
#include <poolstat/durable.hpp>
#include <span>
#include <syncstream>
#include <thread>

using namespace std::chrono_literals;

int main(int count, char** words) try {
  if (count < 2) throw std::invalid_argument("usage: receipts STORE [ORDER]...");
  poolstat::Executor mail({.name = "mail", .core_threads = 2});
  poolstat::JobQueue jobs(mail, words[1]);
  jobs.handle("receipt", [](const poolstat::Job& job) {
    poolstat::this_task::sleep_for(200ms);  // stands for the mail server; a stop request ends it
    std::osyncstream(std::cout) << "sent: " << job.payload << '\n' << std::flush;
  });

  for (const std::string order : std::span(words + 2, words + count)) {
    if (!jobs.enqueue({.type = "receipt", .key = order, .payload = "Thank you for order " + order})) {
      std::cout << "order " << order << " already has a receipt\n";
    }
  }
  jobs.start();
  std::this_thread::sleep_for(250ms);  // stands for the wait for SIGTERM

  const poolstat::CloseResult result = jobs.close({.drain = 50ms});
  std::cout << result.interrupted.size() << " interrupted, " << result.stored << " left for the next start\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
