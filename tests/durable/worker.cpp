// A service for the tests to kill and freeze: durable_worker STORE [NAME=NUMBER]... It runs until SIGTERM.
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <map>
#include <poolstat/durable.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;
using poolstat::Job;
using std::chrono::milliseconds;

void say(const std::string& word, const std::string& rest) {
  const std::string line = word + ' ' + rest + '\n';
  if (write(STDOUT_FILENO, line.data(), line.size()) < 0) std::abort();
}

void wait_for_file(const char* name) {
  while (!std::filesystem::exists(name)) std::this_thread::sleep_for(1ms);
}

void serve(const char* store, std::map<std::string, int> setting) {
  setting.insert({{"attempts", 1000}, {"lease", 300}, {"poll", 10}});
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);

  std::atomic<int> holding = 0;
  poolstat::Executor pool({.core_threads = 2});
  poolstat::JobQueue queue(pool, store,
                           {.max_attempts = setting["attempts"],
                            .lease = milliseconds(setting["lease"]),
                            .poll_interval = milliseconds(setting["poll"]),
                            .on_warning = [](const std::string& warning) { say("warning", warning); }});
  // With hold=1, it holds its first jobs until the file "go" appears, and then fails them.
  queue.handle("work", [&, holds = setting["hold"] != 0](const Job& job) {
    say("ran", job.key);
    if (!holds || std::filesystem::exists("go")) return;
    wait_for_file("go");
    throw std::runtime_error("a stale failure");
  });
  // One that kills the process, and one that never ends while the first is beside it.
  queue.handle("poison", [&](const Job&) {
    ++holding;
    std::this_thread::sleep_for(20ms);
    raise(SIGKILL);
  });
  queue.handle("bystander", [&](const Job&) {
    std::this_thread::sleep_for(40ms);
    if (holding != 0) wait_for_file("go");
  });
  if (setting["fork"] != 0 && fork() == 0) {
    for (;;) pause();
  }
  std::optional<poolstat::DrainPermit> permit;
  if (setting["permit"] != 0 && !permit.emplace(store).acquire(60s)) throw std::runtime_error("no permit");
  queue.start();
  say("ready", "");

  const auto produce = [&queue, count = setting["produce"]](const std::string& prefix) {
    for (int number = 0; number < count; ++number) {
      const std::string key = prefix + std::to_string(number);
      if (queue.enqueue({"work", key, std::string(100, 'x')})) say("enqueued", key);
    }
  };
  const std::string round = std::to_string(setting["round"]);
  const std::jthread first(produce, round + "-a");
  const std::jthread second(produce, round + "-b");
  int signal = 0;
  sigwait(&stop, &signal);
}

}  // namespace

int main(int count, char** words) try {
  std::map<std::string, int> setting;
  for (int i = 2; i < count; ++i) {
    const std::string word = words[i];
    setting[word.substr(0, word.find('='))] = std::stoi(word.substr(word.find('=') + 1));
  }
  serve(words[1], setting);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
