#include "record/task_recorder.hpp"

namespace poolstat::record {

TaskRecorder::TaskRecorder(PoolWriter* pool, Role role, TaskRecorder* outer)
    : thread_(ThreadWriter::current()),
      pool_(pool),
      pool_block_(pool != nullptr ? &*pool->block_ : nullptr),
      pool_id_(pool != nullptr ? pool->id() : 0),
      role_(role),
      tally_block_(outer != nullptr                          ? outer->tally_block_
                   : pool != nullptr && role == Role::worker ? pool->borrow_tally()
                                                             : nullptr),
      owns_tally_(tally_block_ != nullptr),
      frame_(thread_.push_frame(outer != nullptr)),
      is_listed_(frame_ != nullptr) {
  if (pool != nullptr) tally_ = owns_tally_ ? &tally_block_->tally : &pool_block_->shared;
  if (!is_listed_) {
    unlisted_frame_.status.set(0);  // no other field of it is ever read
    frame_ = &unlisted_frame_;
  }
  // The task count in the status continues from the frame's last user, so that a reader never sees the same status for
  // two tasks.
  status_ = pack(pool_id_, low_half(frame_->status.get()) & ~3U);
  if (role_ == Role::worker) thread_.set_worker_of(pool_id_);
}

TaskRecorder::~TaskRecorder() {
  if (role_ == Role::worker) thread_.set_worker_of(0);
  if (owns_tally_ && role_ == Role::worker) pool_->return_tally(*tally_block_);
  thread_.pop_frame();
}

void TaskRecorder::record_stop_request(TaskId task, Ticks at) {
  frame_->stop_seen_at.set(0);
  frame_->stop_requested_at.set(at);
  frame_->stopped_task.set(task);
}

std::uint32_t TaskRecorder::write_attributes(const TaskAttributes& attributes) {
  const std::optional<Span>& limit = attributes.run_limit;
  frame_->run_limit.set(limit ? static_cast<std::uint64_t>(std::max(*limit, Span(0)).count()) : no_limit);
  frame_->name.set(attributes.name);
  frame_->detail.set(attributes.detail);
  return Frame::has_particulars | (attributes.is_protected ? Frame::is_protected : 0);
}

}  // namespace poolstat::record
