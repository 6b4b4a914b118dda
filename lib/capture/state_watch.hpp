// Reads the program's own state several times during a window, so that a queue that shrinks can be told from one that
// does not.
//
// A loop's counter, or the address of an atomic, may be in a register that only a stop can read. A thread is stopped
// for that only if the main thread waits for it, and only while it stays on a CPU, or is in a short sleep or a futex
// wait, which the kernel resumes unnoticed.
#pragma once

#include "capture/capture.hpp"
#include "capture/sampler.hpp"
#include "capture/state/choose_threads.hpp"
#include "capture/state/state_reader.hpp"

namespace poolstat::capture {

class StateWatch {
 public:
  StateWatch(Sampler& sampler, const ProcessSample& first, const Options& options);

  // Call it often. It does nothing close to `end`.
  void read_if_due(Clock::time_point end);
  // Takes the last reading, and gives what all of them add up to.
  std::vector<model::ProgramState> finish(const ProcessSample& last);

  struct Stops {
    Span longest{};
    std::uint64_t wakeups_caused = 0;  // During the window.
  };
  [[nodiscard]] const std::map<Pid, Stops>& stops() const { return stops_; }

 private:
  struct Followed {
    std::optional<ThreadReading> first, latest;
    std::map<Address, model::Trend> trends;  // By the branch that ends the loop.
    std::set<std::string> changed;           // The variables whose values have differed.
    std::uint64_t runs_at_start = 0;
    bool needs_stop = false;
    int readings = 0;
    int misses = 0;  // How often the thread could not be read.

    [[nodiscard]] bool is_worth_reading() const;
  };

  void choose(const ProcessSample& sample);
  void read(const ProcessSample* last);
  std::optional<ThreadToRead> prepare(Pid tid, const ProcessSample* last, CachedMemory& memory);
  bool lacks_holder(const ProcessSample& last);
  [[nodiscard]] bool may_hold_lock(const InspectedThread& thread) const;
  bool stop_in_wait(InspectedThread& thread, bool is_last);
  void note_stop(const InspectedThread& thread, bool is_last);
  void add_tied_threads();
  void add_missing_points();
  void add_points(const ThreadReading& reading, Span at);
  void add(ThreadReading reading, Span at);

  Sampler& sampler_;
  StackSource source_;
  const Options& options_;
  StateReader reader_;
  bool seeks_holder_ = false;
  ChosenThreads chosen_;
  std::set<Pid> tied_;
  std::map<Pid, Followed> followed_;
  std::map<Pid, Stops> stops_;
  Clock::time_point started_at_ = Clock::now(), due_at_ = started_at_;
};

}  // namespace poolstat::capture
