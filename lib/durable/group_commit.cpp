#include "durable/group_commit.hpp"

#include <algorithm>
#include <utility>

namespace poolstat::durable {

void GroupCommit::write(const Work& work) {
  std::unique_lock lock(mutex_);
  if (!spare_) spare_ = std::make_shared<Group>();
  const std::shared_ptr<Group> group = open_;
  const std::size_t place = group->requests.size();
  group->requests.push_back({&work});
  while (!group->is_done) {
    if (is_committing_) {
      group->changed.wait(lock);
    } else if (group->requests.size() < expected_ && Clock::now() < wait_until_) {
      group->changed.wait_until(lock, Clock::time_point(wait_until_));
    } else {
      commit_open_group(lock);
    }
  }
  if (const std::exception_ptr error = std::move(group->requests[place].error)) std::rethrow_exception(error);
}

void GroupCommit::commit_open_group(std::unique_lock<std::mutex>& lock) {
  const std::shared_ptr<Group> group = std::exchange(open_, std::move(spare_));
  is_committing_ = true;
  lock.unlock();
  const Clock::time_point start = Clock::now();
  commit_(group->requests);
  const Clock::time_point end = Clock::now();
  lock.lock();
  is_committing_ = false;
  group->is_done = true;
  expected_ = group->requests.size() + open_->requests.size();
  wait_until_ = end + std::min<Clock::duration>((end - start) / 2, Milliseconds(2));
  const std::shared_ptr<Group> next = open_;
  lock.unlock();
  group->changed.notify_all();
  next->changed.notify_one();
  lock.lock();
}

}  // namespace poolstat::durable
