// rabbitmq_consumer amqp://USER:PASSWORD@HOST:PORT QUEUE
//
// Where a broker holds the work, it is the durable store. The pool has no queue, so that the backlog stays with the
// broker, and a message is acknowledged only once its task has succeeded. A message here is "NAME MILLISECONDS".
#include <poll.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <poolstat/executor.hpp>
#include <sstream>
#include <syncstream>

#include "broker.hpp"

namespace {

using namespace std::chrono_literals;
using poolstat::Outcome;

constexpr std::uint16_t threads = 4;

void say(const char* what, const std::string& name) {
  std::osyncstream(std::cout) << what << ' ' << name << '\n' << std::flush;
}

void handle(const std::string& body) {
  std::string name;
  int milliseconds = 0;
  if (!(std::istringstream(body) >> name >> milliseconds)) throw std::invalid_argument("it is not NAME MILLISECONDS");
  say("begun", name);
  poolstat::this_task::sleep_for(std::chrono::milliseconds(milliseconds));  // stands for the work
  say("handled", name);
}

// Every task has exactly one outcome, so every message gets exactly one answer.
void answer(sample::Broker& broker, const sample::Message& message, Outcome outcome) {
  if (outcome == Outcome::succeeded) return broker.acknowledge(message);
  if (outcome == Outcome::failed) return broker.set_aside(message);
  broker.requeue(message);  // interrupted, handed back or rejected
  say("requeued", message.body);
}

void post(poolstat::Executor& pool, sample::Broker& broker, const sample::Message& message) try {
  pool.post(
      {.name = "message", .on_outcome = [&broker, message](Outcome outcome) { answer(broker, message, outcome); }},
      [message] { handle(message.body); });
} catch (const poolstat::Rejected& rejection) {  // its outcome callback has requeued it
  std::cerr << rejection.what() << '\n';
}

// Before any thread starts, so that all inherit the mask.
int watch_for_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signalfd(-1, &signals, SFD_CLOEXEC);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) throw std::invalid_argument("usage: rabbitmq_consumer amqp://USER:PASSWORD@HOST:PORT QUEUE");
  const int signals = watch_for_signals();
  sample::Broker broker(words[1], words[2]);
  // The next message can arrive while the worker that acknowledged the last is still on its way back.
  poolstat::Executor pool({.name = "messages",
                           .core_threads = threads,
                           .queue_capacity = 0,
                           .on_rejection = poolstat::RejectionPolicy::block(1s),
                           .on_destroy = poolstat::OnDestroy::cancel});
  broker.subscribe(threads);

  std::array<pollfd, 2> sources{{{.fd = signals, .events = POLLIN}, {.fd = broker.socket(), .events = POLLIN}}};
  while (sources[0].revents == 0) {
    const std::optional<sample::Message> message = broker.next();
    if (message) post(pool, broker, *message);
    poll(sources.data(), sources.size(), message ? 0 : 1000);  // more may be in the library's buffer
  }

  broker.unsubscribe();
  pool.shutdown();
  while (const std::optional<sample::Message> late = broker.next()) answer(broker, *late, Outcome::rejected);
  poolstat::CloseResult result = pool.close({.drain = 2s, .cancel = 5s});
  result.unfinished.dismiss();
  if (!result.terminated) std::quick_exit(124);  // the broker requeues the rest when the connection drops
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
