#include "diagnose/threads/variables.hpp"

#include <algorithm>
#include <cctype>

#include "model/format.hpp"

namespace poolstat::diagnose {
namespace {

using model::Relation;
using model::UseKind;
using model::ValueKind;

// The words of "Server::m_keepRunning" are "m", "keep" and "running".
std::vector<std::string> words_of_name(std::string_view name) {
  name.remove_prefix(name.rfind(':') + 1);
  std::vector<std::string> words(1);
  bool was_lower = false;
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) == 0 || (was_lower && std::isupper(letter) != 0)) words.emplace_back();
    if (std::isalpha(letter) != 0) words.back() += static_cast<char>(std::tolower(letter));
    was_lower = std::islower(letter) != 0;
  }
  return words;
}

bool has_word_starting(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(words_of_name(name), [&](const std::string& word) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return word.starts_with(start); });
  });
}

bool means_stop(std::string_view name) {
  return has_word_starting(name, {"stop", "quit", "exit", "shut", "halt", "termina", "cancel", "abort", "clos", "kill",
                                  "die", "dying", "dispos", "destroy", "interrupt", "teardown"});
}

// A number that the program only ever sets to constants is a flag.
bool counts_things(const model::Variable& variable) {
  return variable.kind == ValueKind::size || variable.uses.empty() ||
         std::ranges::any_of(variable.uses, [](const model::Use& use) { return !use.constant; });
}

bool means_finished(std::string_view name) { return has_word_starting(name, {"done", "finish"}); }

bool means_go_on(std::string_view name) {
  return has_word_starting(name, {"run", "alive", "active", "keep", "contin"});
}

}  // namespace

void forget_private_state(model::ProgramState& state) {
  const auto is_private = [](std::string_view name) { return name.starts_with("poolstat::"); };
  const bool is_in_condition = std::ranges::any_of(state.until, [&](const model::ExitCondition& condition) {
    return std::ranges::any_of(condition.all_of, [&](const model::Comparison& one) {
      return is_private(one.variable) || is_private(one.other);
    });
  });
  // Half of a condition would mislead, and so would flags that seem to be left out of it.
  if (is_in_condition) {
    state.until.clear();
    state.variables.clear();
    state.if_woken = model::IfWoken::unknown;
  }
  std::erase_if(state.variables, [&](const model::Variable& variable) { return is_private(variable.name); });
  std::erase_if(state.trends, [&](const model::Trend& trend) { return is_private(trend.variable); });
}

bool is_constructor(const std::string& function) {
  const std::string name = model::fold_function(function);
  const std::size_t scope = name.rfind("::");
  if (scope == std::string::npos) return false;
  const auto last_part = [](std::string_view path) {
    path.remove_prefix(path.rfind(':') + 1);
    return path.substr(0, path.find('<'));
  };
  return last_part(name) == last_part(std::string_view(name).substr(0, scope));
}

const model::Variable* find_variable(const model::ProgramState& state, const std::string& name) {
  const auto found = std::ranges::find(state.variables, name, &model::Variable::name);
  return found != state.variables.end() ? &*found : nullptr;
}

bool is_in_exit_condition(const model::ProgramState& state, const std::string& name) {
  return std::ranges::any_of(state.until, [&](const model::ExitCondition& condition) {
    return std::ranges::any_of(condition.all_of,
                               [&](const model::Comparison& one) { return one.variable == name || one.other == name; });
  });
}

std::optional<bool> asks_to_stop(const model::Variable& variable) {
  if (!variable.value) return std::nullopt;
  if (variable.kind == ValueKind::enumerator)
    return means_stop(variable.enumerator) ? std::optional(true) : std::nullopt;
  // C programs keep their flags in integers. But a number called "running" or "done" may well be a count.
  const bool is_flag = variable.kind == ValueKind::flag;
  const auto counts = [](const model::Use& use) { return use.kind == UseKind::raises || use.kind == UseKind::lowers; };
  if (!is_flag && (variable.kind != ValueKind::number || std::ranges::any_of(variable.uses, counts) ||
                   (variable.value != 0 && variable.value != 1)))
    return std::nullopt;
  if (means_stop(variable.name) || means_finished(variable.name)) return variable.value != 0;
  return means_go_on(variable.name) ? std::optional(variable.value == 0) : std::nullopt;
}

bool is_on_stack(const SnapshotIndex& index, const model::Use& use, const Thread& thread) {
  const auto is_there = [&](const std::string& function) {
    return std::ranges::any_of(index.frames(thread), [&](const model::Frame& frame) {
      return frame.application && model::fold_function(frame.function) == model::fold_function(function);
    });
  };
  // Much is inlined into main, which is on the main thread's stack whatever that does.
  return is_there(use.function) ||
         (!use.callers.empty() && use.callers.front() != "main" && is_there(use.callers.front()));
}

const model::Use* find_setter(const SnapshotIndex& index, const model::Variable& variable, const Threads& threads) {
  std::vector<const model::Use*> setters;
  for (const model::Use& use : variable.uses) {
    const bool fits = !use.constant || !variable.value || (use.constant != 0) == (variable.value != 0);
    if (use.kind >= UseKind::sets && fits && !is_constructor(use.function)) setters.push_back(&use);
  }
  if (variable.kind == ValueKind::enumerator)
    std::erase_if(setters, [&](const model::Use* use) {
      return use->constant && variable.value && use->constant != variable.value;
    });
  // A container that holds something was last added to, and an empty one taken from.
  if (variable.kind == ValueKind::size && variable.value)
    std::erase_if(setters, [&](const model::Use* use) {
      return use->kind == (variable.value == 0 ? UseKind::raises : UseKind::lowers);
    });
  for (const model::Use* use : setters) {
    if (use->constant &&
        std::ranges::any_of(threads, [&](const Thread* thread) { return is_on_stack(index, *use, *thread); }))
      return use;
  }
  return setters.size() == 1 ? setters.front() : nullptr;
}

const model::Variable* find_untested_stop_flag(const SnapshotIndex& index, const Thread& thread,
                                               const Threads& waiters) {
  const model::ProgramState* state = index.state(thread);
  if (state == nullptr) return nullptr;
  // A predicate that could not be read may well test the flag.
  if (thread.wait.kind == model::WaitKind::condition && state->if_woken == model::IfWoken::unknown &&
      state->until.empty())
    return nullptr;
  const model::Variable* best = nullptr;
  int best_score = 1;
  for (const model::Variable& variable : state->variables) {
    if (!variable.value || variable.changed || is_in_exit_condition(*state, variable.name) ||
        asks_to_stop(variable) == false)
      continue;
    // Each of these alone could be chance: its name, that the waiting thread set it, and that this thread tests it
    // later.
    const model::Use* setter = find_setter(index, variable, waiters);
    const bool was_set_by_waiter =
        setter != nullptr && setter->constant &&
        std::ranges::any_of(waiters, [&](const Thread* waiter) { return is_on_stack(index, *setter, *waiter); });
    const bool has_plain_name = asks_to_stop(variable).has_value();
    const bool is_explicit = has_plain_name && (means_stop(variable.name) || setter != nullptr);
    const int score =
        (has_plain_name ? 1 : 0) + (is_explicit ? 1 : 0) + (was_set_by_waiter ? 1 : 0) + (variable.is_tested ? 1 : 0);
    if (score <= best_score) continue;
    best = &variable;
    best_score = score;
  }
  return best;
}

Need need_of(const model::ProgramState& state, const model::Comparison& comparison, bool is_waited_for) {
  const model::Variable* variable = find_variable(state, comparison.variable);
  if (variable == nullptr) return Need::anything_else;
  const bool is_quantity = variable->kind == ValueKind::number || variable->kind == ValueKind::size;
  const bool is_stop_flag =
      asks_to_stop(*variable).has_value() ||
      (variable->kind == ValueKind::flag && (means_stop(variable->name) || means_go_on(variable->name)));
  if (is_waited_for && (is_stop_flag || means_stop(comparison.other))) return Need::stop_request;
  if (!comparison.relation) return Need::anything_else;
  const bool is_against_zero = comparison.other.empty() && comparison.constant == 0;
  if (variable->kind == ValueKind::pointer && comparison.relation == Relation::not_equal && is_waited_for)
    return Need::work;
  if (!is_quantity) return Need::anything_else;
  switch (*comparison.relation) {
    case Relation::equal: return is_against_zero ? Need::zero : Need::anything_else;
    case Relation::less_or_equal: return is_against_zero ? Need::zero : Need::room;
    case Relation::less: return comparison.other.empty() && comparison.constant == 1 ? Need::zero : Need::room;
    case Relation::not_equal:
      if (!is_against_zero && comparison.other.empty()) return Need::room;
      [[fallthrough]];
    case Relation::greater:
      return is_against_zero && is_waited_for && counts_things(*variable) ? Need::work : Need::anything_else;
    default: return Need::anything_else;
  }
}

Threads find_waiters_for(const SnapshotIndex& index, const Thread& thread) {
  Threads waiters{&thread};
  for (std::size_t next = 0; next < waiters.size(); ++next) {
    for (const Thread* waiter : index.direct_waiters_for(*waiters[next])) {
      if (waiter != &thread) waiters.push_back(waiter);
    }
  }
  waiters.erase(waiters.begin());
  return waiters;
}

}  // namespace poolstat::diagnose
