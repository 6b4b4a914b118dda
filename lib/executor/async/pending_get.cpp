#include <algorithm>
#include <poolstat/detail/outside_work.hpp>

#include "executor/task/context.hpp"

namespace poolstat::detail {

void PendingGet::start(std::unique_ptr<PendingGet> get, const std::shared_ptr<PendingGets>& list) {
  const StateRef future = get->future_;  // once it is listening, another thread may destroy `get`
  future->prepare_to_listen();
  get->context_ = share(current_context);
  std::unique_lock<std::mutex> lock;
  if (list) {
    lock = std::unique_lock(list->mutex_);
    get->entry_ = list->entries_.insert(list->entries_.end(), {get.get()});
    get->list_ = list;
  }
  PendingGet* const listener = get.release();  // on_ready() or abandon() deletes it
  if (future->listen(*listener)) return;
  get.reset(listener);
  if (list) {
    list->entries_.erase(get->entry_);
    lock.unlock();
  }
  get->complete(true);
}

StateRef PendingGet::on_ready() noexcept {
  const std::shared_ptr<PendingGets> list = list_;
  const std::list<Entry>::iterator entry = entry_;
  if (list) {
    const std::lock_guard lock(list->mutex_);
    *entry = {nullptr, std::this_thread::get_id()};
  }
  {
    const ScopedContext context(std::move(context_));
    const std::unique_ptr<PendingGet> self(this);
    complete(false);
  }
  if (list) {
    const std::lock_guard lock(list->mutex_);
    list->entries_.erase(entry);
    list->removed_.notify_all();
  }
  return {};
}

void PendingGets::abandon() {
  std::unique_lock lock(mutex_);
  // Completing a call may release the last work of a pool, and so bring that same thread here.
  const auto is_not_own = [](const PendingGet::Entry& entry) {
    return entry.completing_thread != std::this_thread::get_id();
  };
  while (std::ranges::any_of(entries_, is_not_own)) {
    const auto waiting = std::ranges::find_if(entries_, [](const PendingGet::Entry& entry) {
      return entry.get != nullptr && entry.get->future_->stop_listening();
    });
    if (waiting == entries_.end()) {
      removed_.wait(lock);
      continue;
    }
    std::unique_ptr<PendingGet> abandoned(waiting->get);
    entries_.erase(waiting);
    lock.unlock();  // a handler's destructor may resolve the future of another
    abandoned.reset();
    lock.lock();
  }
}

}  // namespace poolstat::detail
