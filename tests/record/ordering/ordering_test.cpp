// The record's real writers and readers, in every execution that the C++ memory model allows for a few steps.
#include <sys/mman.h>
#include <unistd.h>

#include <poolstat/detail/spin_lock.hpp>
#include <set>

#include "record/copy.hpp"
#include "record/ordering/script.hpp"
#include "record/read_parts.hpp"
#include "record/task_recorder.hpp"
#include "support/catch.hpp"

namespace poolstat::test::ordering {
namespace {

using namespace record;
using Fault = Verdict::Fault;
using Mutants = std::map<std::string, Weakening>;

// The reader must be right in every execution, and must not be if any one of the mutants' orders is relaxed.
void verify(const Script& script, const std::function<bool()>& read, const Mutants& mutants) {
  const Verdict verdict = script.explore(read);
  INFO("executions: " << verdict.executions);
  CHECK(verdict.fault == Fault::none);
  CHECK(verdict.executions > 1);
  for (const auto& [name, weakening] : mutants) {
    INFO("relaxed: " << name);
    CHECK(script.explore(read, weakening).fault != Fault::none);
  }
}

[[maybe_unused]] const int gives_threads_an_archive = setenv("POOLSTAT_HISTORY", "1025", 1);

int own_record() { return Recorder::instance().descriptor(); }

std::int32_t start_recording(Writer& writer) {
  std::int32_t tid = 0;
  writer.run([&] { tid = ThreadWriter::current().tid(); });
  return tid;
}

const ThreadBlock& block_of(const View& view, std::int32_t tid) {
  const auto is_its = [&](const ThreadBlock* block) { return static_cast<std::int32_t>(block->tid.get()) == tid; };
  return **std::ranges::find_if(view.threads, is_its);
}

template <class Blocks>
const auto& block_of(const Blocks& blocks, const PoolWriter& pool) {
  return **std::ranges::find_if(blocks, [&](const auto* block) {
    if constexpr (requires { block->id; }) {
      return block->id.get() == pool.id();
    } else {
      return block->pool.get() == pool.id();
    }
  });
}

Thread read_thread_of(View& view, std::int32_t tid) {
  struct Ended : Liveness {
    [[nodiscard]] bool thread_exists(std::int32_t /*tid*/) const override { return false; }
    [[nodiscard]] bool process_is_alive() const override { return false; }
  };
  std::vector<Pool> pools;
  const std::vector<Thread> threads = read_threads(view, Ended(), pools);
  return *std::ranges::find(threads, tid, &Thread::tid);
}

// ---- The model itself ----

// Two zeroed atomics in the record, and the values that a reader can see when it loads y and then x.
class Litmus {
 public:
  using Outcomes = std::set<std::pair<int, int>>;

  [[nodiscard]] Outcomes outcomes(std::memory_order order_of_y) {
    Outcomes seen;
    const auto read = [&] {
      const auto first = y.load(order_of_y);
      seen.emplace(first, x.load(std::memory_order_relaxed));
      return true;
    };
    REQUIRE(script.explore(read).fault == Fault::none);
    return seen;
  }

  Lease<HoldBlock> block = Recorder::instance().lease<HoldBlock>();
  std::atomic<std::uint64_t>& x = *new (&block->label) std::atomic<std::uint64_t>;
  std::atomic<std::uint64_t>& y = *new (&block->tid) std::atomic<std::uint64_t>;
  Writer one, other;
  Script script;
};

constexpr auto relaxed = std::memory_order_relaxed;
constexpr auto acquire = std::memory_order_acquire;
constexpr auto release = std::memory_order_release;

TEST_CASE_METHOD(Litmus, "the model passes a message only from a release to an acquire") {
  const std::memory_order store = GENERATE(relaxed, release);
  const std::memory_order load = GENERATE(relaxed, acquire);
  script.step(one, [&] { x.store(1, relaxed), y.store(1, store); });
  Outcomes expected{{0, 0}, {0, 1}, {1, 1}};
  if (store == relaxed || load == relaxed) expected.emplace(1, 0);
  CHECK(outcomes(load) == expected);
}

TEST_CASE_METHOD(Litmus, "the model does not order the stores of two threads by when they ran") {
  script.step(one, [&] { x.store(1, release); });
  script.step(other, [&] { y.store(1, release); });
  CHECK(outcomes(acquire) == Outcomes{{0, 0}, {0, 1}, {1, 0}, {1, 1}});
}

TEST_CASE_METHOD(Litmus, "the model continues a release sequence through a read-modify-write") {
  script.step(one, [&] { x.store(1, relaxed), y.store(1, release); });
  script.step(other, [&] { y.fetch_add(1, relaxed); });
  CHECK(outcomes(acquire) == Outcomes{{0, 0}, {0, 1}, {1, 1}, {2, 1}});
}

TEST_CASE_METHOD(Litmus, "the model never lets a reader go back to an older value") {
  script.step(one, [&] { x.store(1, relaxed), x.store(2, relaxed); });
  const Verdict verdict = script.explore([&] {
    const auto first = x.load(relaxed);
    return first <= x.load(relaxed);
  });
  CHECK((verdict.fault == Fault::none && verdict.executions == 6));
}

TEST_CASE_METHOD(Litmus, "the model refuses writers that race") {
  script.step(one, [&] { x.store(1, release); });
  script.step(other, [&] { y.store(x.load(acquire), release); });
  CHECK(script.explore([] { return true; }).fault == Fault::writers_race);
}

// ---- Rings ----

// Every event has its number in two of its words.
bool are_whole_and_consecutive(const std::vector<RawEvent>& events, std::size_t at_least) {
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (events[i].at != events[0].at + i || events[i].task + events[i].values.back() != events[i].at) return false;
  }
  return events.size() >= at_least;
}

TEST_CASE("a full ring gives only whole events while its oldest are overwritten") {
  const bool is_wide = GENERATE(false, true);
  const std::size_t size = is_wide ? 128 : 1024;
  Writer writer;
  const std::int32_t tid = start_recording(writer);
  const View view(own_record());
  const ThreadBlock& block = block_of(view, tid);
  const EventKind kind = is_wide ? EventKind::reconfigured : EventKind::submitted;
  std::uint64_t count = 0;
  const auto write = [&] {
    ++count;
    if (is_wide) return ThreadWriter::current().rare_event(kind, count, {}, 0, {0, 0, 0, count});
    ThreadWriter::current().event(kind, count, {.task = count});
  };
  writer.run([&] {
    while (count < size) write();
  });
  Script script;
  script.step(writer, [&] { write(), write(); });

  const auto read = [&] {
    RawHistory history;
    RingReader().read(block, nullptr, history);
    std::erase_if(history.events, [&](const RawEvent& event) { return EventKind(event.kind()) != kind; });
    return are_whole_and_consecutive(history.events, size - 3);
  };
  const auto mutants_of = [](const auto& ring) {
    return Mutants{{"stores of the count", relaxed_stores(ring.written)},
                   {"loads of the count", relaxed_loads(ring.written)},
                   {"stores of entries", relaxed_stores(ring.entries)},
                   {"loads of entries", relaxed_loads(ring.entries)}};
  };
  verify(script, read, is_wide ? mutants_of(block.rare) : mutants_of(block.traffic));
}

TEST_CASE("an archive gives only whole events while a batch of it is overwritten") {
  // Events that are all alike leave the reader few choices. The one that overwrites the oldest differs in two words.
  constexpr std::size_t archived = 4 * HistoryBlock::batch;
  Writer writer;
  const std::int32_t tid = start_recording(writer);
  const View view(own_record());
  const ThreadBlock& block = block_of(view, tid);
  const View::History& history = view.histories.at(std::ranges::find(view.threads, &block) - view.threads.begin());
  REQUIRE(history.block->archive_entries.get() == archived);
  const auto write = [](std::uint64_t number) {
    ThreadWriter::current().event(EventKind::submitted, number, {0, number});
  };
  writer.run([&] {
    while (block.traffic.written.get() % archived != 0) write(1);
    for (std::size_t n = 0; n < archived + HistoryBlock::batch - 1; ++n) write(n == archived ? 2 : 1);
  });
  Script script;
  script.step(writer, [&] { write(1); });

  const auto read = [&] {
    RawHistory seen;
    RingReader().read(block, &history, seen);
    std::erase_if(seen.events, [](const RawEvent& event) { return EventKind(event.kind()) != EventKind::submitted; });
    const auto is_whole = [](const RawEvent& event) { return event.at == event.task; };
    return std::ranges::all_of(seen.events, is_whole) && std::ranges::count(seen.events, 2U, &RawEvent::at) == 1;
  };
  const auto& oldest = *reinterpret_cast<const EventEntry*>(history.block + 1);
  verify(script, read, {{"stores of an entry", relaxed_stores(oldest)}, {"loads of an entry", relaxed_loads(oldest)}});
}

// ---- Sequence locks ----

TEST_CASE("a wait is read whole or not at all, from the record and from a copy") {
  const bool is_copied = GENERATE(false, true);
  Writer writer;
  const std::int32_t tid = start_recording(writer);
  const auto wait_for = [](std::uint32_t number) {
    ThreadWriter::current().set_wait({.kind = WaitKind::future, .subject = {number, number}});
  };
  writer.run([&] { wait_for(1); });
  Script script;
  script.step(writer, [&] { wait_for(2); });

  View view(own_record());
  const auto is_whole = [&](View& source) {
    const Wait wait = read_thread_of(source, tid).wait;
    return wait.pool == wait.task;
  };
  const auto read = [&] {
    if (!is_copied) return is_whole(view);
    const int file = memfd_create("copy", MFD_CLOEXEC);
    if (save_copy(own_record(), file) != std::errc()) throw std::runtime_error("cannot save a copy");
    View copy(file);
    close(file);
    return is_whole(copy);
  };
  const WaitSlot& slot = block_of(view, tid).wait;
  verify(script, read,
         {{"stores of the version", relaxed_stores(slot.version)},
          {"loads of the version", relaxed_loads(slot.version)},
          {"stores of a field", relaxed_stores(slot.task)},
          {"loads of a field", relaxed_loads(slot.task)}});
}

TEST_CASE("a running task is never a mix of two") {
  Writer writer;
  const std::int32_t tid = start_recording(writer);
  const auto pool = PoolWriter::make("frames", false);
  std::optional<TaskRecorder> recorder;
  const auto start = [&](TaskId task) {
    const std::string detail(8 + task, static_cast<char>('0' + task));
    const TaskAttributes attributes{.detail = detail};
    recorder->take();
    recorder->start(task, 0, 1, &attributes);
  };
  writer.run([&] { recorder.emplace(pool.get(), TaskRecorder::Role::worker), start(1); });
  Script script;
  script.step(writer, [&] { recorder->finish(1, 0, Outcome::succeeded, 1, now()), start(2); });

  View view(own_record());
  const auto read = [&] {
    return std::ranges::all_of(read_thread_of(view, tid).tasks, [](const Task& task) {
      return task.detail == std::string(8 + task.id, static_cast<char>('0' + task.id));
    });
  };
  const Frame& frame = block_of(view, tid).frames[0];
  verify(script, read,
         {{"stores of the status", relaxed_stores(frame.status)},
          {"loads of the status", relaxed_loads(frame.status)},
          {"stores of the id", relaxed_stores(frame.task)},
          {"loads of the id", relaxed_loads(frame.task)},
          {"stores of the text", relaxed_stores(frame.detail)},
          {"loads of the text", relaxed_loads(frame.detail)}});
  writer.run([&] { recorder->finish(2, 0, Outcome::succeeded, 1, now()), recorder.reset(); });
}

TEST_CASE("a held lock is never a mix of two") {
  Writer writer;
  const std::int32_t tid = start_recording(writer);
  const int exclusive = 0;
  const int shared = 0;
  writer.run([&] { ThreadWriter::current().lock_taken(&exclusive, 0, 0, false); });
  Script script;
  script.step(writer, [&] {
    ThreadWriter::current().lock_released(&exclusive);
    ThreadWriter::current().lock_taken(&shared, 0, 0, true);
  });

  View view(own_record());
  const auto read = [&] {
    return std::ranges::all_of(read_thread_of(view, tid).locks, [&](const HeldLock& lock) {
      return lock.object == reinterpret_cast<std::uintptr_t>(lock.shared ? &shared : &exclusive);
    });
  };
  const LockSlot& slot = block_of(view, tid).locks[0];
  verify(script, read,
         {{"stores of the object", relaxed_stores(slot.object)},
          {"loads of the object", relaxed_loads(slot.object)},
          {"stores of a field", relaxed_stores(slot.shared)},
          {"loads of a field", relaxed_loads(slot.shared)}});
  writer.run([&] { ThreadWriter::current().lock_released(&shared); });
}

TEST_CASE("a suspended task is never a mix of two") {
  const auto pool = PoolWriter::make("slots", false);
  const Lease<SuspendedBlock> block = pool->lease_suspended_block();
  SuspendedSlot& slot = block->slots[0];
  const auto show = [&](std::uint32_t number) {
    show_suspended(slot, {pool->id(), number}, number,
                   {.awaited = {AwaitKind::sleep, {.task = number}}, .omitted_coroutines = number});
  };
  show(1);
  Writer writer;
  Script script;
  script.step(writer, [&] { hide_suspended(slot), show(2); });

  View view(own_record());
  const auto read = [&] {
    Contents contents;
    contents.pools.emplace_back().id = pool->id();
    read_suspended(view, contents);
    return std::ranges::all_of(contents.pools[0].suspended, [](const SuspendedGroup& group) {
      return group.wakes_at == Time(group.frames_left_out);
    });
  };
  verify(script, read,
         {{"stores of the time", relaxed_stores(slot.since)},
          {"loads of the time", relaxed_loads(slot.since)},
          {"stores of a field", relaxed_stores(slot.awaited)},
          {"loads of a field", relaxed_loads(slot.awaited)}});
}

// ---- Publication ----

TEST_CASE("a new block and its label are seen whole or not at all") {
  const std::string name = "a new name";
  const auto site = std::source_location::current();
  static_cast<void>(intern({}, site));  // the site's own label, so that the step adds one block
  const View before(own_record());
  const auto* record = reinterpret_cast<const std::byte*>(&before.header());
  const auto& block = *reinterpret_cast<const LabelBlock*>(record + before.header().used_bytes.get());
  Writer writer;
  Script script;
  LabelId id = 0;
  script.step(writer, [&] { id = intern(name, site).id; });

  const auto read = [&] {
    View view(own_record());
    const View::Naming& seen = view.label(id);
    return !view.is_damaged() && seen.name == (seen.site.line != 0 ? name : "");
  };
  verify(script, read,
         {{"stores of the record's size", relaxed_stores(before.header().used_bytes)},
          {"loads of the record's size", relaxed_loads(before.header().used_bytes)},
          {"stores of the id", relaxed_stores(block.id)},
          {"loads of the id", relaxed_loads(block.id)}});
}

// ---- The ledger ----

// A pool's writers, which hand tasks over as the executor's queue does.
class Ledgers {
 public:
  Ledgers() {
    start_recording(submitter);
    first_tid = start_recording(first);
    start_recording(second);
    first.run([&] { first_recorder.emplace(pool.get(), TaskRecorder::Role::worker); });
    second.run([&] { second_recorder.emplace(pool.get(), TaskRecorder::Role::caller); });
  }
  Ledgers(const Ledgers&) = delete;
  Ledgers& operator=(const Ledgers&) = delete;
  ~Ledgers() {
    first.run([&] { first_recorder.reset(); });
    second.run([&] { second_recorder.reset(); });
  }

  static void under(detail::SpinLock& lock, const std::function<void()>& work) {
    if (!lock.try_lock()) throw std::logic_error("a step has kept a lock");
    work();
    lock.unlock();
  }
  void submit() {
    pool->begin_admission();
    pool->end_admission();
    pushed.fetch_add(1, release);
  }
  void see_submitted() { pushed.fetch_add(0, acquire); }  // stands for a load that has found the task
  static void run(TaskRecorder& recorder) {
    recorder.start(1, 0, 1);
    recorder.finish(1, 0, Outcome::succeeded, 1, now());
  }
  [[nodiscard]] bool is_balanced(View& view) const {
    Audit audit(std::array{&block_of(view.pools, *pool)});
    audit.check(view);
    return audit.ledger_of(pool->id()).value_or(Ledger{.balanced = false}).balanced;
  }

  const std::shared_ptr<PoolWriter> pool = PoolWriter::make("ledger", false);
  std::atomic<std::uint64_t> pushed = 0;
  Writer submitter, first, second;
  std::int32_t first_tid = 0;
  std::optional<TaskRecorder> first_recorder, second_recorder;  // only the first has a tally of its own
  Script script;
};

TEST_CASE_METHOD(Ledgers, "the ledger balances while one task runs and another is cancelled") {
  Group& group = pool->group(intern("task"));
  detail::SpinLock consumer_lock;
  script.step(submitter, [&] { submit(); });
  script.step(first, [&] {
    under(consumer_lock, [&] { see_submitted(), first_recorder->take(); });
    run(*first_recorder);
  });
  script.step(submitter, [&] { submit(); });
  script.step(second,
              [&] { under(consumer_lock, [&] { see_submitted(), pool->retire(group, 2, Outcome::cancelled); }); });

  View view(own_record());
  const PoolBlock& block = block_of(view.pools, *pool);
  const std::map<std::string, const Word*> words{
      {"submitted", &block.submitted},
      {"admitting", &block.admitting},
      {"entered", &block.entered},
      {"left", &block.left},
      {"in hand", &block.in_hand},
      {"status", &block_of(view, first_tid).frames[0].status},
      {"succeeded", &block_of(view.tallies, *pool).tally.outcomes[static_cast<std::size_t>(Outcome::succeeded)]},
      {"cancelled", &block.shared.outcomes[static_cast<std::size_t>(Outcome::cancelled)]}};
  Mutants mutants{{"unlock", relaxed_stores(consumer_lock)}, {"lock", relaxed_loads(consumer_lock)}};
  for (const auto& [name, word] : words) {
    mutants.emplace("stores of " + name, relaxed_stores(*word));
    mutants.emplace("loads of " + name, relaxed_loads(*word));
  }
  verify(script, [&] { return is_balanced(view); }, mutants);
}

TEST_CASE_METHOD(Ledgers, "the ledger balances while a coroutine moves between lanes and workers") {
  std::deque<LaneWriter>& lanes = pool->open_lanes(2);
  std::array<detail::SpinLock, 2> locks;
  script.step(submitter, [&] { under(locks[1], [&] { lanes[1].admit(false); }); });
  script.step(first, [&] {
    under(locks[1], [&] { first_recorder->take(lanes[1]); });
    first_recorder->start(1, 0, 1);
    first_recorder->suspend(1, 0, 1, 1);
    under(locks[0], [&] { lanes[0].count_woken(); });
  });
  script.step(second, [&] {
    under(locks[0], [&] { second_recorder->take(lanes[0]); });
    run(*second_recorder);
  });

  View view(own_record());
  const Word& suspensions = block_of(view.tallies, *pool).suspensions;
  verify(script, [&] { return is_balanced(view); },
         {{"stores of suspensions", relaxed_stores(suspensions)},
          {"loads of suspensions", relaxed_loads(suspensions)},
          {"stores of the first lane", relaxed_stores(lanes[1].block())},
          {"loads of the first lane", relaxed_loads(lanes[1].block())},
          {"stores of the second lane", relaxed_stores(lanes[0].block())},
          {"loads of the second lane", relaxed_loads(lanes[0].block())},
          {"unlock", relaxed_stores(locks[0])},
          {"lock", relaxed_loads(locks[0])}});
}

}  // namespace
}  // namespace poolstat::test::ordering
