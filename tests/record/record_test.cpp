// The flight record, written by real pools and read as the tool reads it.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>

#include "record/task_recorder.hpp"
#include "record/thread_id.hpp"
#include "support/catch.hpp"
#include "support/in_process.hpp"

namespace poolstat::test {
namespace {

using record::EventKind;

record::Time monotonic() { return Clock::now().time_since_epoch(); }

// How far a time read from the record may be from the kernel's clock.
constexpr auto tolerance = 1ms;

struct stat status_of(const std::string& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return status;
}

std::vector<std::filesystem::path> files_in(const ScopedFolder& folder) {
  return {std::filesystem::directory_iterator(folder.path()), {}};
}

std::string put(const ScopedFolder& folder, const std::string& name, const std::string& bytes) {
  write_file(folder / name, bytes);
  return folder / name;
}

// Every way into and out of the ledger, at full speed, until the process is killed.
bool churn() {
  Executor pool(
      {.name = "busy", .core_threads = 2, .queue_capacity = 500, .on_rejection = RejectionPolicy::caller_runs()});
  for (unsigned i = 0;; ++i) {
    pool.post("tiny", nothing);
    if (i % 64 == 0) pool.submit(nothing).cancel();
    if (i % 512 == 0) pool.post_after(10us, nothing);
    if (i % 8192 == 0)
      pool.set_rejection_policy(i % 16384 == 0 ? RejectionPolicy::discard_oldest() : RejectionPolicy::caller_runs());
    if (i % 32768 == 0) Executor({.name = "brief", .core_threads = 1}).post(nothing);
  }
}

bool all_balance(const record::Contents& contents) {
  return std::ranges::all_of(contents.pools, [](const record::Pool& pool) { return pool.ledger.balanced; });
}

// The bytes of a record with a little of everything in it.
std::string sample_record() {
  Executor pool({.core_threads = 1});
  const Blocker blocker(pool, {.name = "running", .detail = "detail"});
  pool.post("queued", nothing);
  pool.post_after(1h, nothing);
  pool.shutdown();
  return read_file(record_path(getpid()));
}

TEST_CASE("the record shows a pool with its running and queued tasks") {
  Executor pool({.name = "orders", .core_threads = 1, .max_threads = 2, .queue_capacity = 9});
  const record::Time before = monotonic();
  const Blocker blocker(pool, {.name = "charge", .detail = "order 17", .on_shutdown = OnShutdown::protect});
  const record::Time after = monotonic();
  const Site site = Site::current();
  for (int i = 0; i < 3; ++i) pool.post("mail", nothing, site);
  pool.post(nothing);

  Onlooker onlooker(getpid());
  const record::Pool seen = onlooker.pool("orders");
  CHECK((seen.threads == 1 && seen.core_threads == 1 && seen.max_threads == 2 && seen.queue_capacity == 9U));
  CHECK((seen.ledger.submitted == 5 && seen.ledger.active == 1 && seen.ledger.queued == 4 && seen.ledger.balanced));
  REQUIRE(seen.queued.size() == 2);
  CHECK((seen.queued[0].name == "mail" && seen.queued[0].count == 3 && seen.queued[1].name.empty()));
  CHECK(seen.queued[0].site == record::Site{site.file_name(), site.line()});

  const record::Task task = onlooker.task("charge");
  CHECK((task.pool == seen.id && task.detail == "order 17" && task.is_protected));
  CHECK((task.started_at > before - tolerance && task.started_at < after + tolerance));
  CHECK(onlooker.thread([](const record::Thread& thread) { return !thread.tasks.empty(); }).worker_of == seen.id);
  CHECK(onlooker.read().owner.start_ticks != 0);
}

TEST_CASE("the oldest queued task keeps its age while others come and go") {
  Executor pool({.name = "aging", .core_threads = 1});
  const Gate first;
  const Gate second;
  const auto post = [&](const std::function<void()>& task) { pool.post("same", task); };
  post(first);
  post(second);
  this_task::sleep_for(20ms);
  const record::Time before = monotonic();
  post(nothing);
  const record::Time after = monotonic();
  first.open();
  second.wait_for_arrivals();
  for (int i = 0; i < 20; ++i) this_task::sleep_for(3ms), post(nothing);
  const std::optional<record::Time> oldest = Onlooker().pool("aging").queued.at(0).oldest_submitted_at;
  CHECK((oldest > before - tolerance && oldest < after + tolerance));
  second.open();
}

TEST_CASE("the history tells a task's life once and in order") {
  Onlooker onlooker;
  static_cast<void>(onlooker.events());
  {
    Executor pool({.name = "story", .core_threads = 1});
    pool.submit("tale", nothing).get();
    pool.shutdown();
    CHECK_FALSE(pool.try_post("tale", nothing));
  }
  std::vector<record::Event> events = onlooker.events();
  std::erase_if(events, [](const record::Event& event) { return event.name != "tale"; });
  REQUIRE(events.size() == 4);
  CHECK((events[0].kind == EventKind::submitted && events[0].tid == record::own_thread_id() &&
         events[0].pool_name == "story"));
  CHECK((events[1].kind == EventKind::started && events[1].task == events[0].task &&
         events[1].tid != record::own_thread_id()));
  CHECK((events[2].kind == EventKind::finished && events[2].outcome == record::Outcome::succeeded));
  CHECK((events[3].kind == EventKind::rejected && events[3].detail == "shut down"));
  CHECK(onlooker.events().empty());
}

TEST_CASE("task traffic does not push rare events out") {
  Executor pool({.core_threads = 1});
  REQUIRE(pool.reconfigure({.queue_capacity = 77'777}));
  for (int i = 0; i < 10'000; ++i) pool.post(nothing);
  CHECK(contains(only(EventKind::reconfigured, Onlooker().events()).back().detail, "77777"));
}

TEST_CASE("a reader never gets a torn event") {
  Onlooker onlooker;
  static_cast<void>(onlooker.events());
  const std::jthread writer([](const std::stop_token& stop) {
    record::ThreadWriter& thread = record::ThreadWriter::current();
    for (std::uint32_t n = 1; !stop.stop_requested(); ++n) thread.event(EventKind::started, n, {.pool = n, .task = n});
  });
  std::size_t wrong = 0;
  record::TaskId last = 0;
  for (std::size_t read = 0; read < (is_sanitized ? 20'000 : 100'000);) {
    for (const record::Event& event : onlooker.events()) {
      wrong += event.pool != event.task || event.task <= std::exchange(last, event.task);
      ++read;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("queue times and run times are kept as histograms") {
  Executor pool({.name = "timed", .core_threads = 1});
  const Gate gate;
  pool.post(gate);
  pool.post(nothing);
  gate.wait_for_arrivals();
  this_task::sleep_for(20ms);
  gate.open();
  drain(pool);
  const record::Pool seen = Onlooker().pool("timed");
  for (const record::Histogram& histogram : {seen.queue_time, seen.run_time}) {
    CHECK((histogram.count == 2 && histogram.total >= 19ms));
    CHECK((histogram.buckets.back().to >= 19ms && histogram.buckets.back().from <= histogram.total));
  }
  for (const std::uint64_t ticks : {0, 3, 4, 7, 8, 9, 1000, 123'456'789}) {
    const std::size_t bucket = record::HistogramSlots::bucket_of(ticks);
    CHECK((record::HistogramSlots::start_of(bucket) <= ticks && ticks < record::HistogramSlots::start_of(bucket + 1)));
  }
}

TEST_CASE("the ledger never fails falsely at full speed or frozen") {
  const Fork child(churn);
  Onlooker onlooker(child.pid());
  REQUIRE(eventually([&] { return onlooker.pool("busy").ledger.submitted > 1000; }));
  const std::uint64_t before = onlooker.pool("busy").ledger.submitted;
  for (int check = 0; check < (is_sanitized ? 30 : 500); ++check) {
    REQUIRE(all_balance(onlooker.read()));
    child.freeze();
    REQUIRE(all_balance(onlooker.read()));
    child.thaw();
  }
  CHECK(onlooker.pool("busy").ledger.submitted > before);
}

TEST_CASE("the ledger fails when a task is lost or counted twice") {
  const auto pool = record::PoolWriter::make("broken", false);
  const auto admit = [&] { pool->begin_admission(), pool->end_admission(); };
  admit();
  REQUIRE(Onlooker().pool("broken").ledger.balanced);
  record::TaskRecorder task_recorder(pool.get(), record::TaskRecorder::Role::worker);
  task_recorder.take();
  REQUIRE(Onlooker().pool("broken").ledger.balanced);
  SECTION("taken from the queue and dropped") { admit(), task_recorder.take(); }
  SECTION("submitted and never queued") { pool->begin_admission(), admit(); }
  SECTION("finished twice") { task_recorder.finish(1, 0, record::Outcome::succeeded, 1, 1); }
  task_recorder.finish(1, 0, record::Outcome::succeeded, 1, 1);
  CHECK_FALSE(Onlooker().pool("broken").ledger.balanced);
  CHECK_FALSE(pool->ledger().balanced);
}

TEST_CASE("a worker that dies inside a task unbalances the ledger and is named") {
  const Fork child([] {
    Executor pool({.name = "doomed"});
    pool.post("vanish", [] { syscall(SYS_exit, 0); });
    return pause() == 0;
  });
  Onlooker onlooker(child.pid());
  CHECK(onlooker.thread([](const record::Thread& thread) { return thread.died; }).tasks.at(0).name == "vanish");
  const record::Ledger ledger = onlooker.pool("doomed").ledger;
  CHECK((!ledger.balanced && ledger.submitted == 1 && ledger.active + ledger.completed + ledger.queued == 0));
}

TEST_CASE("a record in POOLSTAT_DIR outlives SIGKILL and balances") {
  for (int round = 0; round < (is_sanitized ? 3 : 30); ++round) {
    const ScopedFolder folder;
    Fork child([&] { return setenv("POOLSTAT_DIR", folder.path().c_str(), 1) == 0 && churn(); });
    Onlooker live(child.pid());
    REQUIRE(eventually([&] { return live.pool("busy").ledger.submitted > 1000; }));
    child.kill();
    const std::string file = files_in(folder).at(0);
    Onlooker dead(file, child.pid());
    REQUIRE((all_balance(dead.read()) && dead.pool("busy").ledger.submitted > 1000 && !dead.events().empty()));
    REQUIRE((status_of(file).st_mode & 0777U) == 0600U);
  }
}

TEST_CASE("an exit removes the record's file only if no work is in flight or abandoned") {
  enum class Ending { clean, in_flight, abandoned };
  const Ending ending = GENERATE(Ending::clean, Ending::in_flight, Ending::abandoned);
  const ScopedFolder folder;
  Fork child([&]() -> bool {
    setenv("POOLSTAT_DIR", folder.path().c_str(), 1);
    static auto* pool = new Executor;
    Timer timer = pool->post_after(1h, nothing);
    if (ending == Ending::clean) timer.cancel();
    if (ending == Ending::abandoned) static_cast<void>(pool->shutdown_now());
    if (ending != Ending::in_flight) delete pool;
    std::exit(files_in(folder).size() == 1 ? 0 : 1);
  });
  CHECK(child.wait() == 0);
  CHECK(files_in(folder).size() == (ending == Ending::clean ? 0 : 1));
}

TEST_CASE("a POOLSTAT_DIR that cannot be used is reported and costs only the file") {
  Fork child([] {
    setenv("POOLSTAT_DIR", "/dev/null/nowhere", 1);
    return Executor().submit([] { return contains(Onlooker().read().unknowns.at(0), "POOLSTAT_DIR"); }).get();
  });
  CHECK(child.wait() == 0);
}

TEST_CASE("tasks run and the ledger balances when the record is full or missing") {
  const rlim_t file_bytes = GENERATE(0, 256 << 10);
  Fork child([&] {
    const rlimit limit{file_bytes, file_bytes};
    setrlimit(RLIMIT_FSIZE, &limit);
    Executor pool({.name = "cramped", .core_threads = 12});
    const Gate gate;
    for (int i = 0; i < 15; ++i) pool.post(gate);
    gate.wait_for_arrivals(12);
    bool passed = pool.ledger().active == 12 && adds_up(pool.ledger());
    if (file_bytes != 0) passed &= all_balance(Onlooker().read()) && contains(Onlooker().read().unknowns.at(0), "grow");
    gate.open();
    drain(pool);
    return passed && pool.ledger().succeeded == 15 && adds_up(pool.ledger());
  });
  CHECK(child.wait() == 0);
}

TEST_CASE("the record never grows into a file that has taken its descriptor's number") {
  const ScopedFolder folder;
  const std::string file = put(folder, "victim", "intact");
  Fork child([&] {
    dup2(open(file.c_str(), O_RDWR), record::Recorder::instance().descriptor());
    Executor pool({.core_threads = 12});
    pool.prestart();
    return pool.close().terminated;
  });
  CHECK(child.wait() == 0);
  CHECK(status_of(file).st_size == 6);
}

TEST_CASE("the record grows with threads and reuses their slots") {
  Onlooker onlooker;
  const auto use = [&] {
    Executor pool({.name = "wide", .core_threads = 40});
    const Gate gate;
    for (int i = 0; i < 40; ++i) pool.post(gate);
    gate.wait_for_arrivals(40);
    CHECK(onlooker.pool("wide").ledger.active == 40);
    gate.open();
  };
  use();
  const auto bytes = status_of(record_path(getpid())).st_size;
  for (int i = 0; i < 5; ++i) use();
  for (int i = 0; i < 1000; ++i) Executor({.core_threads = 1}).post(nothing);
  CHECK(status_of(record_path(getpid())).st_size == bytes);
  CHECK(onlooker.pool("wide").id == 0);
}

TEST_CASE("what is no record or a newer one is refused with the reason") {
  const ScopedFolder folder;
  const auto error = [&](const std::string& bytes) {
    return error_of([&] { Onlooker(put(folder, "file", bytes), 0); });
  };
  std::string bytes = sample_record();
  CHECK(error(bytes).empty());
  CHECK(error("") == "not a flight record");
  CHECK(error(std::string(5000, 'x')) == "not a flight record");
  CHECK(contains(error(bytes.substr(0, 40)), "cut off"));
  bytes[offsetof(record::Header, version)] = record::format_version + 1;
  CHECK(contains(error(bytes), "newer"));
  CHECK(contains(error_of([&] { Onlooker(folder.path(), 0); }), "not a regular file"));
}

TEST_CASE("a record that is cut short while it is read gives a note") {
  const ScopedFolder folder;
  const std::string file = put(folder, "file", sample_record());
  Onlooker onlooker(file, 0);
  CHECK_FALSE(onlooker.read().threads.empty());
  REQUIRE(truncate(file.c_str(), 4096) == 0);
  const record::Contents contents = onlooker.read();
  CHECK((contains(contents.unknowns.at(0), "cut off") && all_balance(contents)));
}

TEST_CASE("a scribbled record is read or refused and never crashes the reader") {
  const ScopedFolder folder;
  const std::string original = sample_record();
  std::vector<std::size_t> used;  // scribbling on zeroes would mostly hit empty rings
  for (std::size_t at = 0; at < original.size(); ++at) {
    if (original[at] != 0) used.push_back(at / 8 * 8);
  }
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  int readable = 0;
  for (int round = 0; round < (is_sanitized ? 60 : 300); ++round) {
    std::string bytes = original;
    for (int i = 0; i < 12; ++i) {
      const std::uint64_t junk = random() >> random() % 64;
      std::memcpy(&bytes[used[random() % used.size()]], &junk, sizeof junk);
    }
    const std::string error = error_of([&] {
      Onlooker onlooker(put(folder, "file", bytes), 0);
      readable += onlooker.read().threads.size() + onlooker.events().size() != 0;
    });
    REQUIRE((error.empty() || contains(error, "flight record")));
  }
  CHECK(readable > 0);
}

}  // namespace
}  // namespace poolstat::test
