// Runs writers' steps once, each on its writer's own thread, and then a reader in every way that the model allows.
//
// The steps run one after another, but the model orders two threads only through the atomics that their steps use.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "record/ordering/hooks.hpp"

namespace poolstat::test::ordering {

// A thread that runs what it is given.
class Writer {
 public:
  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  // Returns when `work` has. The model knows nothing of it, so its stores are initial values to all threads.
  void run(const std::function<void()>& work);

 private:
  void serve();

  std::mutex mutex_;  // guards the next two
  const std::function<void()>* work_ = nullptr;
  bool is_closed_ = false;
  std::condition_variable changed_;
  std::thread thread_{&Writer::serve, this};
};

struct Verdict {
  enum class Fault { none, writers_race, reader_is_wrong } fault = Fault::none;
  std::size_t executions = 0;  // up to the first fault
};

class Script {
 public:
  void step(Writer& writer, const std::function<void()>& write);

  // `read` returns whether what it read is right.
  [[nodiscard]] Verdict explore(const std::function<bool()>& read, Weakening weakening = {}) const;

 private:
  std::vector<Access> accesses_;
};

template <class Part>
[[nodiscard]] Weakening relaxed_loads(const Part& part) {
  return {Weakening::Of::loads, location_of(&part), location_of(&part) + sizeof part};
}

template <class Part>
[[nodiscard]] Weakening relaxed_stores(const Part& part) {
  return {Weakening::Of::stores, location_of(&part), location_of(&part) + sizeof part};
}

}  // namespace poolstat::test::ordering
