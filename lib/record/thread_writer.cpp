#include "record/thread_writer.hpp"

#include <pthread.h>
#include <unistd.h>

#include "record/thread_id.hpp"

namespace poolstat::record {
namespace {

// A key's destructor runs after those of thread_local objects, which may still post tasks and take locks.
constinit pthread_key_t exit_key{};
constinit std::atomic<bool> has_exit_key = false;

// Once a plug-in that holds this library is unloaded, the key's destructor is no longer there to be called.
[[gnu::destructor(101)]] void delete_exit_key() {
  if (has_exit_key.exchange(false)) pthread_key_delete(exit_key);
}

// Holds the ThreadWriter of a thread that starts when there is no memory.
alignas(ThreadWriter) constinit thread_local std::array<std::byte, sizeof(ThreadWriter)> fallback_storage{};

// Lists the writers on the heap, so that unloading can free those of threads that outlive the library. Guarded by the
// recorder's lock.
constinit ThreadWriter* first_writer = nullptr;

}  // namespace

ThreadWriter::ThreadWriter()
    : recorder_(Recorder::instance()), block_(recorder_.lease<ThreadBlock>()), tid_(own_thread_id()) {
  block_->tid.set(static_cast<std::uint64_t>(tid_));
}

ThreadWriter& ThreadWriter::make_current() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { has_exit_key = pthread_key_create(&exit_key, at_thread_exit) == 0; });
  of_this_thread = new (std::nothrow) ThreadWriter;
  if (of_this_thread == nullptr) {
    of_this_thread = new (fallback_storage.data()) ThreadWriter;
  } else {
    const std::lock_guard lock(Recorder::mutex());
    of_this_thread->next_ = std::exchange(first_writer, of_this_thread);
    if (first_writer->next_ != nullptr) first_writer->next_->previous_ = first_writer;
  }
  if (has_exit_key) pthread_setspecific(exit_key, of_this_thread);
  return *of_this_thread;
}

void ThreadWriter::at_thread_exit(void* writer) {
  auto* self = static_cast<ThreadWriter*>(writer);
  of_this_thread = nullptr;
  while (self->spare_join_input_count_ != 0) self->recorder_.give_back(*self->take_join_input());
  const auto is_held = [](const LockSlot& slot) { return slot.object.get() != 0; };
  if (self->block_.is_listed() && std::ranges::any_of(self->block_->locks, is_held)) {
    self->recorder_.keep(std::move(self->block_));  // the only evidence of which thread exited holding the lock
  }
  if (writer == fallback_storage.data()) return std::destroy_at(self);
  self->destroy();
}

void ThreadWriter::destroy() {
  {
    const std::lock_guard lock(Recorder::mutex());
    (previous_ != nullptr ? previous_->next_ : first_writer) = next_;
    if (next_ != nullptr) next_->previous_ = previous_;
  }
  delete this;
}

void ThreadWriter::delete_all() {
  delete_exit_key();
  of_this_thread = nullptr;
  while (first_writer != nullptr) first_writer->destroy();
}

void ThreadWriter::forget_inherited() {
  of_this_thread = nullptr;
  if (has_exit_key) pthread_setspecific(exit_key, nullptr);
}

void ThreadWriter::archive_batch() noexcept {
  const std::uint64_t size = history_ != nullptr ? history_->archive_entries.get() : 0;
  if (size == 0) return;
  auto* archive = reinterpret_cast<EventEntry*>(history_ + 1);
  const std::uint64_t first = events_written_ - HistoryBlock::batch;
  const EventEntry* from = &block_->traffic.entries[first % block_->traffic.entries.size()];
  history_->overwritten.set(events_written_ - std::min(size, events_written_));
  for (EventEntry& to : std::span(archive + first % size, HistoryBlock::batch)) {
    to.at.set(from->at.get());
    to.task.set(from->task.get());
    to.subject.set(from->subject.get());
    to.what.set(from->what.get());
    ++from;
  }
  history_->archived.set(events_written_);
}

void ThreadWriter::slow_task(Subject subject, Outcome outcome, Ticks started_at, Ticks ended_at) {
  if (history_ == nullptr || outcome == Outcome::cancelled) return;  // a cancelled task never started
  const auto doublings =
      static_cast<std::size_t>(std::bit_width((ended_at - started_at) / HistoryBlock::slow_ticks)) - 1;
  auto& ring = history_->slow[std::min(doublings / 3, history_->slow.size() - 1)];
  SlowTaskEntry& entry = ring.entries[ring.written.get() % ring.entries.size()];
  fill(entry.finished, EventKind::finished, ended_at, subject, static_cast<std::uint8_t>(outcome));
  entry.started_at.set(started_at);
  ring.written.bump();
}

void ThreadWriter::reserve_task_ids() {
  constexpr std::uint64_t batch = 1000;
  next_task_id_ = recorder_.reserve_task_ids(batch);
  task_ids_end_ = next_task_id_ + batch;
}

void ThreadWriter::lock_contended(LabelId name, LabelId site, Ticks since) {
  const Ticks at = now();
  append_wide(block_->contention, EventKind::lock_contended, at, {.label = name}, 0, {at - std::min(since, at), site});
}

bool ThreadWriter::close_lock_gaps() {
  locks_end_ = 0;
  for (LockSlot& from : block_->locks) {
    const std::uint64_t object = from.object.get();
    if (object == 0) continue;
    LockSlot& to = block_->locks[locks_end_++];
    if (&to == &from) continue;
    to.labels.set(from.labels.get());
    to.shared.set(from.shared.get());
    to.since.set(from.since.get());
    to.object.set(object);
    from.object.set(0);
  }
  if (locks_end_ == max_held_locks) recorder_.note(Gap::locks);
  return locks_end_ < max_held_locks;
}

void ThreadWriter::release_out_of_order(const void* object) {
  auto& locks = block_->locks;
  for (std::size_t i = locks_end_; i-- > 0;) {
    if (locks[i].object.get() != reinterpret_cast<std::uintptr_t>(object)) continue;
    locks[i].object.set(0);
    break;
  }
  while (locks_end_ != 0 && locks[locks_end_ - 1].object.get() == 0) --locks_end_;
}

void ThreadWriter::notified(const void* object, Ticks at) {
  const auto address = reinterpret_cast<std::uintptr_t>(object);
  NotifySlot& slot = block_->notified[address * 0x9e37'79b9'7f4a'7c15U >> 61U];
  slot.object.set(0);
  slot.tid.set(static_cast<std::uint64_t>(tid_));
  slot.at.set(at);
  slot.object.set(address);
}

void ThreadWriter::set_wait(const WaitNote& note) {
  WaitSlot& slot = block_->wait;
  slot.version.bump();
  slot.kind.set(static_cast<std::uint64_t>(note.kind));
  if (note.kind != WaitKind::none) {
    slot.pool.set(note.subject.pool);
    slot.task.set(note.subject.task);
    slot.label.set(note.subject.label);
    slot.object.set(note.object != nullptr ? reinterpret_cast<std::uintptr_t>(note.object)
                                           : static_cast<unsigned>(note.descriptor));
    slot.since.set(now());
    slot.deadline.set(static_cast<std::uint64_t>(note.deadline.value_or(Time(0)).count()));
    slot.notifier_tid.set(static_cast<std::uint64_t>(note.notifier_tid));
    slot.notified_at.set(note.notified_at);
  }
  slot.version.bump();
}

PoolId ThreadWriter::pool_of_running_task() const {
  PoolId pool = 0;
  for (const Frame& frame : block_->frames) {
    const std::uint64_t status = frame.status.get();
    if (phase_of(status) == Phase::running && high_half(status) != 0) pool = high_half(status);
  }
  return pool;
}

JoinInputBlock* ThreadWriter::take_join_input() noexcept {
  if (spare_join_input_count_ != 0) return spare_join_inputs_[--spare_join_input_count_];
  JoinInputBlock* block = nullptr;
  had_memory_for([&] {
    recorder_.raise_format_version();
    if (Lease<JoinInputBlock> lease = recorder_.lease<JoinInputBlock>(); lease.is_listed()) block = lease.release();
  });
  return block;
}

void ThreadWriter::return_join_input(JoinInputBlock& block) noexcept {
  if (spare_join_input_count_ == spare_join_inputs_.size()) return recorder_.give_back(block);
  spare_join_inputs_[spare_join_input_count_++] = &block;
}

Frame* ThreadWriter::push_frame(bool is_usual) {
  const std::size_t index = depth_++;
  if (index >= max_nested_tasks && !is_usual) recorder_.note(Gap::nested_tasks);
  return index < max_nested_tasks && block_.is_listed() ? &block_->frames[index] : nullptr;
}

}  // namespace poolstat::record
