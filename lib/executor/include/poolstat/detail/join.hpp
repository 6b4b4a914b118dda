// The states of futures that no task resolves: a Promise's, and those that wait for other futures.
#pragma once

#include <poolstat/detail/task_state.hpp>

namespace poolstat::record {
struct JoinInputBlock;
}

namespace poolstat::detail {

class PromiseState : public TaskState {
 public:
  PromiseState(std::string_view name, Site site);

  // Returns true if the caller is to store a result and resolve the future, and false if that was cancelled. Throws
  // std::future_error if it has returned before.
  [[nodiscard]] bool begin_to_keep();
  void abandon() noexcept;  // resolves it with Cancelled, unless it has ended
  [[nodiscard]] bool is_cancelled();

 private:
  bool cancel_alone(std::vector<StateRef>& inputs) override;
  bool end_as_cancelled() noexcept;

  bool was_kept_ = false;  // under `lock_`
};

// Waits for all of its inputs, or for any one of them.
class Join : public TaskState {
 public:
  enum class Needs { all, any };
  explicit Join(Needs needs) : TaskState(true, Kind::join), needs_(needs) {}

  // Throws std::future_error if an input is not valid, and std::invalid_argument if it needs any one of none.
  void start(std::vector<StateRef> inputs);

 protected:
  // Stores the result, once input `last` has decided it, and releases the inputs. May instead return a further future,
  // which then takes the place of the only input. An exception becomes the result.
  virtual StateRef collect(std::size_t last) = 0;
  // Takes over the first error among `inputs`, preferring one that is not Cancelled. False if there is none.
  bool take_first_error(const std::vector<StateRef>& inputs);

 private:
  struct Input final : Listener {
    StateRef on_ready() noexcept override { return join->on_input_ready(*this); }
    Join* join = nullptr;
    StateRef state;  // until it has ended
    record::JoinInputBlock* shown = nullptr;
  };

  bool cancel_alone(std::vector<StateRef>& inputs) override;
  [[nodiscard]] bool listen_to(Input& input);
  [[nodiscard]] StateRef on_input_ready(Input& input) noexcept;
  StateRef try_to_collect(std::size_t last) noexcept;
  void list_unfinished(std::vector<StateRef>& unfinished);

  const Needs needs_;
  // Under `lock_`.
  bool is_decided_ = false;
  std::size_t unfinished_ = 0;
  std::vector<Input> inputs_;
  StateRef self_;  // while an input is unfinished
};

}  // namespace poolstat::detail
