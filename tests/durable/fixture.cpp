#include "durable/fixture.hpp"

#include <sstream>

namespace poolstat::test {

void Notes::add(const std::string& note) {
  const std::lock_guard lock(mutex_);
  text_ += (text_.empty() ? "" : " ") + note;
}

std::string Notes::text() const {
  const std::lock_guard lock(mutex_);
  return text_;
}

void Notes::wait_for(const std::string& part) const {
  wait_until([&] { return contains(text(), part); }, part);
}

void Barrier::pass() {
  ++arrivals_;
  wait_until([this] { return is_open_.load(); }, "the barrier to open");
}

void Barrier::wait_for_arrivals(int count) const {
  wait_until([&] { return arrivals_ >= count; }, "arrivals at the barrier");
}

JobQueueOptions QueueFixture::options() {
  return {.max_attempts = 3,
          .first_backoff = 1ms,
          .poll_interval = 10ms,
          .store_timeout = 60s,
          .on_warning = [this](const std::string& warning) { warnings.add(warning); }};
}

ExecutorOptions QueueFixture::threads(std::size_t count) {
  return {.core_threads = count, .hooks = {.on_error = [](const TaskInfo&, const std::exception_ptr&) {}}};
}

JobStore& QueueFixture::jobs() { return jobs_ ? *jobs_ : jobs_.emplace(store->name()); }

StoredJob QueueFixture::job(const std::string& type, const std::string& key) { return jobs().find(type, key).value(); }

std::string QueueFixture::standing(const std::string& type, const std::string& key) {
  const std::optional<StoredJob> found = jobs().find(type, key);
  return found ? std::string(name_of(found->state)) + ' ' + std::to_string(found->attempts) : "absent";
}

void QueueFixture::wait_for(const std::string& type, const std::string& key, const std::string& wanted_standing) {
  wait_until([&] { return standing(type, key) == wanted_standing; }, key + " to be " + wanted_standing);
}

std::size_t QueueFixture::count(JobState state) {
  std::size_t found = 0;
  jobs().for_each({.state = state}, [&](const StoredJob&) { ++found; });
  return found;
}

void QueueFixture::fill(const std::string& type, int count, int first) {
  Executor pool;
  JobQueue queue(pool, store->name());
  for (int number = first; number < first + count; ++number) queue.enqueue({type, std::to_string(number)});
}

std::unique_ptr<Child> QueueFixture::start_worker(const Words& words) {
  Launch launch{.command = {WORKER, store->name()}};
  launch.command.insert(launch.command.end(), words.begin(), words.end());
  return std::make_unique<Child>(launch);
}

Words lines_after(const std::string& word, const std::string& text) {
  Words found;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    if (line.starts_with(word + ' ')) found.push_back(line.substr(word.size() + 1));
  }
  return found;
}

}  // namespace poolstat::test
