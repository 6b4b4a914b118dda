#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <poolstat/probes.hpp>
#include <shared_mutex>
#include <system_error>
#include <thread>

#include "record/thread_id.hpp"
#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

using record::WaitKind;

std::uint64_t address_of(const auto& object) { return reinterpret_cast<std::uintptr_t>(&object); }

std::vector<record::HeldLock> own_locks() {
  return Onlooker().thread([](const record::Thread& thread) { return thread.tid == record::own_thread_id(); }).locks;
}

bool sleeps(pid_t tid) { return state_of(tid) == 'S'; }

void on_threads(std::size_t count, const std::function<void()>& body) {
  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) thread = std::jthread(body);
}

// Runs `wait` in a task until the record shows it, asks the task to stop, and gives what was shown.
record::Wait cancel_in(WaitKind kind, const std::function<void()>& wait) {
  Executor pool;
  Future<void> future = pool.submit(wait);
  record::Wait shown = Onlooker().waiter(kind).wait;
  future.cancel();
  CHECK_THROWS_AS(future.get(), Cancelled);
  CHECK(pool.ledger().interrupted == 1);
  return shown;
}

struct Sockets {
  Sockets() { socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()); }
  Sockets(const Sockets&) = delete;
  ~Sockets() { close(ends[0]), close(ends[1]); }
  std::array<int, 2> ends{};
};

TEST_CASE("a Mutex excludes and works with the standard guards") {
  Mutex first;
  Mutex second;
  int count = 0;
  on_threads(4, [&] {
    for (int i = 0; i < 5000; ++i) {
      const std::scoped_lock both(first, second);
      if (++count % 100 == 0) std::this_thread::yield();
    }
  });
  CHECK(count == 20'000);
}

TEST_CASE("a SharedMutex lets readers in together and a writer in alone") {
  SharedMutex mutex;
  {
    const std::shared_lock reading(mutex);
    on_threads(1, [&] { CHECK((std::shared_lock(mutex, std::try_to_lock).owns_lock() && !mutex.try_lock())); });
  }
  int left = 0;
  int right = 0;
  std::atomic<int> torn = 0;
  on_threads(4, [&] {
    for (int i = 0; i < 2000; ++i) {
      if (const SharedLock reading(mutex); left != right) ++torn;
      const Lock writing(mutex);
      if (++left % 100 == 0) std::this_thread::yield();
      ++right;
    }
  });
  CHECK((torn == 0 && right == 8000));
}

TEST_CASE("the record names a lock with its holder and its waiter and keeps the contention") {
  Mutex prices("prices");
  const Site site = Site::current();
  Lock held(prices, site);
  std::thread waiter([&] { const Lock lock(prices, site); });
  Onlooker onlooker;
  const record::Wait wait = onlooker.waiter(WaitKind::lock).wait;
  CHECK((wait.name == "prices" && wait.object == address_of(prices)));
  const record::HeldLock lock = own_locks().at(0);
  CHECK((lock.name == "prices" && lock.object == wait.object && lock.site.line == site.line() && !lock.shared));
  CHECK(lock.since < onlooker.read().read_at);

  this_task::sleep_for(5ms);
  held.unlock();
  waiter.join();
  CHECK(own_locks().empty());
  const record::Event event = only(record::EventKind::lock_contended, onlooker.events()).back();
  CHECK((event.name == "prices" && event.site.line == site.line() && event.waited > 4ms));
}

TEST_CASE("the record shows every reader") {
  SharedMutex config("config");
  const Gate gate;
  Executor pool({.core_threads = 3});
  for (int i = 0; i < 2; ++i) pool.post([&] { SharedLock(config, Site::current()), gate(); });
  gate.wait_for_arrivals(2);
  pool.post([&] { const Lock writing(config); });
  CHECK(Onlooker().waiter(WaitKind::lock).wait.name == "config");
  CHECK(std::ranges::count_if(Onlooker().read().threads, [](const record::Thread& thread) {
          return thread.locks.size() == 1 && thread.locks[0].shared && thread.locks[0].name == "config";
        }) == 2);
  gate.open();
}

TEST_CASE("locks released out of order stay recorded and too many are noted") {
  std::array<Mutex, 40> chain;
  chain[0].lock();
  for (std::size_t i = 1; i < chain.size(); ++i) chain[i].lock(), chain[i - 1].unlock();
  CHECK((own_locks().size() == 1 && own_locks().at(0).object == address_of(chain.back())));
  chain.back().unlock();

  for (Mutex& mutex : chain) mutex.lock();
  CHECK((own_locks().size() == 16 && contains(Onlooker().read().unknowns.at(0), "locks")));
  for (Mutex& mutex : chain) mutex.unlock();
  CHECK(own_locks().empty());
}

TEST_CASE("a guard records a standard mutex as well") {
  std::shared_mutex plain;
  const SharedLock lock(plain);
  CHECK((own_locks().at(0).object == address_of(plain) && own_locks()[0].site.file.ends_with("probes_test.cpp")));
}

TEST_CASE("a thread that ends with a lock held stays in the record") {
  Fork child([] {
    Mutex orphan("orphan");
    on_threads(1, [&] { orphan.lock(); });
    return Onlooker().thread([](const record::Thread& thread) { return thread.died; }).locks.at(0).name == "orphan";
  });
  CHECK(child.wait() == 0);
}

TEST_CASE("only the or_stop forms of locking end on a stop request") {
  Mutex mutex;
  SharedMutex shared;
  Lock held(mutex);
  const Lock held_too(shared);
  cancel_in(WaitKind::lock, [&] { mutex.lock_or_stop(); });
  cancel_in(WaitKind::lock, [&] { const Lock lock(shared, or_stop); });
  cancel_in(WaitKind::shared_lock, [&] { shared.lock_shared_or_stop(); });

  Executor pool;
  Future<void> future = pool.submit([&] { const std::lock_guard lock(mutex); });
  CHECK(Onlooker().waiter(WaitKind::lock).tid != 0);
  future.cancel();
  CHECK(future.wait_for(10ms) == std::future_status::timeout);
  held.unlock();
  CHECK_NOTHROW(future.get());
}

TEST_CASE("a cancelled waiter does not take the wake-up of the next") {
  Mutex mutex;
  Executor pool({.core_threads = 2});
  for (int round = 0; round < 500; ++round) {
    Lock held(mutex);
    Future<void> cancelled = pool.submit([&] { const Lock lock(mutex, or_stop); });
    Future<void> patient = pool.submit([&] { const Lock lock(mutex); });
    for (int i = 0; i < round % 8; ++i) std::this_thread::yield();
    held.unlock();
    cancelled.cancel();
    REQUIRE(patient.wait_for(patience) == std::future_status::ready);
    cancelled.wait();
  }
}

TEST_CASE("a ConditionVariable hands over every turn and times out") {
  Mutex mutex;
  ConditionVariable changed;
  int turn = 0;
  std::atomic<int> next_player = 0;
  on_threads(3, [&] {
    for (int mine = next_player++; mine < 3000; mine += 3) {
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return turn == mine; });
      ++turn;
      changed.notify_all();
    }
  });
  CHECK(turn == 3000);

  Lock lock(mutex);
  const auto start = Clock::now();
  CHECK_FALSE(changed.wait_for(lock, 10ms, [] { return false; }));
  CHECK((Clock::now() - start >= 10ms && lock.owns_lock()));
  CHECK(changed.wait_until(lock, Clock::time_point::min()) == std::cv_status::timeout);
}

TEST_CASE("a wait on a ConditionVariable ends on a stop request with the lock held") {
  Mutex mutex;
  ConditionVariable ready("ready");
  bool held_again = false;
  const record::Wait wait = cancel_in(WaitKind::condition, [&] {
    Lock lock(mutex);
    try {
      ready.wait(lock);
    } catch (const Cancelled&) {
      held_again = lock.owns_lock();
      throw;
    }
  });
  CHECK((held_again && wait.name == "ready" && !wait.last_notifier));
}

TEST_CASE("the record says who last notified before or during a wait") {
  Mutex mutex;
  auto ready = std::make_unique<ConditionVariable>("ready");
  std::atomic<int> woken = 0;
  Executor pool({.core_threads = 2});
  ready->notify_one();
  for (int i = 0; i < 2; ++i) {
    pool.post([&, ready = ready.get()] {
      Lock lock(mutex);
      ready->wait(lock);
      ++woken;
    });
  }
  // Both must be asleep: any notification lets through a waiter that is still on its way there.
  const auto is_asleep = [](const record::Thread& thread) {
    return thread.wait.kind == WaitKind::condition && sleeps(thread.tid);
  };
  REQUIRE(eventually([&] { return std::ranges::count_if(Onlooker().read().threads, is_asleep) == 2; }));
  CHECK(Onlooker().waiter(WaitKind::condition).wait.last_notifier->tid == record::own_thread_id());

  pid_t notifier = 0;
  on_threads(1, [&] { notifier = record::own_thread_id(), Lock(mutex, Site::current()), ready->notify_one(); });
  REQUIRE(eventually([&] { return woken == 1; }));
  CHECK(Onlooker().waiter(WaitKind::condition).wait.last_notifier->tid == notifier);
  ready->notify_all();
  ready.reset();  // while the waiter is still leaving
}

TEST_CASE("the record names each hold that is outstanding") {
  HoldCounter requests("requests");
  HoldCounter::Hold done = requests.hold("GET /");
  const Site site = Site::current();
  HoldCounter::Hold leaked = requests.hold("POST /pay", site);
  done = {};
  std::thread waiter([&] { requests.wait(); });
  Onlooker onlooker;
  const record::Wait wait = onlooker.waiter(WaitKind::holds).wait;
  const record::HoldCounter seen = onlooker.read().hold_counters.at(0);
  CHECK((seen.name == "requests" && seen.object == wait.object && seen.count == 1 && seen.released == 1));
  CHECK((seen.holds.at(0).detail == "POST /pay" && seen.holds[0].site.line == site.line() &&
         seen.holds[0].tid == record::own_thread_id()));
  leaked.release();
  waiter.join();
  CHECK(requests.count() == 0);

  leaked = requests.hold();
  cancel_in(WaitKind::holds, [&] { requests.wait(); });
}

TEST_CASE("closing a HoldCounter lists what is left and holds may outlive it") {
  HoldCounter::Hold survivor;
  HoldCounter sessions("sessions");
  survivor = sessions.hold("alice");
  HoldCounter::Hold closable = sessions.hold("bob");
  const CloseResult result = sessions.close({.drain = 5ms, .cancel = 5ms, .on_overrun = [&] { closable.release(); }});
  CHECK((!result.terminated && result.drain_time >= 5ms && result.cancel_time >= 5ms));
  CHECK((result.unfinished.running.size() == 1 && result.unfinished.running.at(0).detail == "alice"));
  CHECK(HoldCounter("none").close({.drain = 0s}).terminated);
}

TEST_CASE("holds past the limit are counted and noted") {
  HoldCounter many("many");
  std::vector<HoldCounter::Hold> holds(5000);
  for (HoldCounter::Hold& hold : holds) hold = many.hold();
  const record::Contents contents = Onlooker().read();
  CHECK((contents.hold_counters.at(0).count == 5000 && contents.hold_counters[0].holds.size() == 4096));
  CHECK(contains(contents.unknowns.back(), "holds"));
  holds.clear();
  CHECK(many.wait_for(0s));
}

TEST_CASE("a wait on a descriptor ends with data or its limit or a stop request") {
  const Sockets sockets;
  const int ours = sockets.ends[0];
  CHECK((this_task::wait_writable(ours) && !this_task::wait_readable(ours, 2ms)));
  CHECK(cancel_in(WaitKind::descriptor, [&] { return this_task::wait_readable(ours); }).object ==
        static_cast<unsigned>(ours));

  Executor pool;
  Future<bool> readable = pool.submit([&] { return this_task::wait_readable(ours); });
  CHECK(Onlooker().waiter(WaitKind::descriptor).tid != 0);
  REQUIRE(write(sockets.ends[1], "x", 1) == 1);
  CHECK(readable.get());
  for (const int bad : {-1, 999}) CHECK_THROWS_AS(this_task::wait_readable(bad), std::system_error);
}

TEST_CASE("InterruptibleIo breaks a blocking call whether the request comes before it or during it") {
  const bool request_first = GENERATE(true, false);
  const int call = GENERATE(0, 1, 2);
  const Sockets sockets;
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr unnamed{AF_UNIX, {}};
  REQUIRE((bind(listener, &unnamed, sizeof unnamed.sa_family) == 0 && listen(listener, 1) == 0));

  Executor pool({.core_threads = 1});
  const Gate gate;
  std::atomic<pid_t> worker = 0;
  Future<bool> interrupted = pool.submit([&] {
    char byte = 0;
    long result = 0;
    {
      const this_task::InterruptibleIo scope;
      gate();
      worker = record::own_thread_id();
      if (call == 0) result = read(sockets.ends[0], &byte, 1);
      if (call == 1) result = recv(sockets.ends[0], &byte, 1, 0);
      if (call == 2) result = accept(listener, nullptr, nullptr);
    }
    return result == -1 && errno == EINTR && usleep(20'000) == 0;  // and nothing after the scope
  });
  gate.wait_for_arrivals();
  if (request_first) interrupted.cancel();
  gate.open();
  if (!request_first) {
    REQUIRE(eventually([&] { return sleeps(worker); }));
    interrupted.cancel();
  }
  CHECK(interrupted.get());
  close(listener);
}

TEST_CASE("a PoolProbe follows tasks through a pool that is not ours") {
  PoolProbe probe("foreign");
  std::deque<std::function<int(int)>> queue;
  queue.emplace_back(probe.wrap("double", [](int n) { return Onlooker().task("double").id != 0 ? 2 * n : 0; }));
  queue.emplace_back(probe.wrap("throw", [](int) { return fail(), 0; }));
  queue.emplace_back(probe.wrap("lost", [](int n) { return n; }));
  CHECK((probe.ledger().queued == 3 && Onlooker().pool("foreign").is_probe));

  const std::function<int(int)> copy = queue[0];
  CHECK((queue[0](21) == 42 && copy(1) == 2));
  CHECK(error_of([&] { queue[1](0); }) == "boom");
  queue.clear();
  const Ledger ledger = probe.ledger();
  CHECK((ledger.submitted == 4 && ledger.succeeded == 2 && ledger.failed == 1 && ledger.abandoned == 1 &&
         adds_up(ledger)));
  CHECK(Onlooker().pool("foreign").abandoned.at(0).name == "lost");
}

TEST_CASE("a PoolProbe's ledger balances under many threads") {
  PoolProbe probe("shared");
  std::atomic<int> imbalances = 0;
  on_threads(4, [&] {
    for (int i = 0; i < 5000; ++i) {
      const auto task = probe.wrap([owned = std::make_unique<int>()] {});
      if (i % 10 != 0) task();
      if (i % 50 == 0 && !probe.ledger().balanced) ++imbalances;
    }
  });
  CHECK((imbalances == 0 && probe.ledger().succeeded == 18'000 && probe.ledger().abandoned == 2000));
}

TEST_CASE("a hold counter's close goes on after an on_overrun that throws") {
  HoldCounter requests("requests");
  HoldCounter::Hold hold = requests.hold();
  const CloseResult result =
      requests.close({.drain = 0s, .cancel = patience, .on_overrun = [&] { hold.release(), fail(); }});
  CHECK((result.terminated && result.failed.at(0).detail == "boom"));
}

TEST_CASE("a guard that is locked or unlocked twice throws, and its mutex is unharmed") {
  Mutex mutex("twice");
  Lock guard(mutex);
  CHECK_THROWS_AS(guard.lock(), std::system_error);
  guard.unlock();
  CHECK_THROWS_AS(guard.unlock(), std::system_error);
  REQUIRE(mutex.try_lock());
  mutex.unlock();
}

}  // namespace
}  // namespace poolstat::test
