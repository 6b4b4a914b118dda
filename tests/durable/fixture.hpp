// What the tests of durable jobs share. The suite is compiled once, and linked with each kind of store.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <poolstat/durable.hpp>

#include "durable/database.hpp"
#include "support/child.hpp"

namespace poolstat::test {

using namespace std::chrono_literals;

// A place for a store, with none in it yet.
class TestStore {
 public:
  virtual ~TestStore() = default;
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::unique_ptr<durable::Connection> connect() const = 0;  // leaves the schema alone
};
[[nodiscard]] std::unique_ptr<TestStore> make_store();  // of the kind that this program tests

// What several threads did, in order.
class Notes {
 public:
  void add(const std::string& note);
  [[nodiscard]] std::string text() const;  // joined by spaces
  void wait_for(const std::string& part) const;

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

// Holds handlers, whatever stop requests they get.
class Barrier {
 public:
  void pass();
  void wait_for_arrivals(int count) const;
  void open() { is_open_ = true; }

 private:
  std::atomic<int> arrivals_ = 0;
  std::atomic<bool> is_open_ = false;
};

class QueueFixture {
 public:
  explicit QueueFixture(std::unique_ptr<TestStore> given = make_store()) : store(std::move(given)) {}

  // Quick to retry and to poll, with its warnings noted.
  [[nodiscard]] JobQueueOptions options();
  [[nodiscard]] static ExecutorOptions threads(std::size_t count);  // and silent about errors

  [[nodiscard]] JobStore& jobs();
  [[nodiscard]] StoredJob job(const std::string& type, const std::string& key);
  [[nodiscard]] std::string standing(const std::string& type, const std::string& key);  // "STATE ATTEMPTS"
  void wait_for(const std::string& type, const std::string& key, const std::string& wanted_standing);
  [[nodiscard]] std::size_t count(JobState state);
  void fill(const std::string& type, int count, int first = 0);  // keyed by number, by a queue that is never started

  [[nodiscard]] std::unique_ptr<Child> start_worker(const Words& words);  // see worker.cpp

  std::unique_ptr<TestStore> store;
  Notes notes, warnings;
  Barrier barrier;

 private:
  std::optional<JobStore> jobs_;
};

// what() of the E that it throws, or empty.
template <class E>
std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  return {};
}

// The rest of each whole line that begins with that word.
[[nodiscard]] Words lines_after(const std::string& word, const std::string& text);

}  // namespace poolstat::test
