#include "capture/state/loop_reader.hpp"

#include "capture/code/exit_conditions.hpp"
#include "capture/code/loop_bounds.hpp"
#include "capture/state/comparisons.hpp"
#include "capture/state/waited_object.hpp"

namespace poolstat::capture {
namespace {

using model::IfWoken;
using model::TrendKind;
using model::ValueKind;
using model::WaitKind;

constexpr std::size_t loop_limit = 4, clause_limit = 6, point_limit = 8;

bool changes_nothing(const Path& path) {
  return std::ranges::none_of(
      path.decisions, [](const Decision& one) { return one.is_self_driven || (one.is_assumed && one.is_written); });
}

// The code may test one variable in several ways, which are alike once they have names.
bool is_part_of(const model::ExitCondition& part, const model::ExitCondition& whole) {
  return std::ranges::all_of(part.all_of,
                             [&](const model::Comparison& one) { return std::ranges::count(whole.all_of, one) > 0; });
}

// A computed test says nothing new of a variable that is also compared plainly.
void drop_repeated_tests(std::vector<model::ExitCondition>& until) {
  std::set<std::string> plain;
  for (const model::ExitCondition& condition : until) {
    for (const model::Comparison& one : condition.all_of) {
      if (one.relation) plain.insert(one.variable);
    }
  }
  for (model::ExitCondition& condition : until)
    std::erase_if(condition.all_of,
                  [&](const model::Comparison& one) { return !one.relation && plain.contains(one.variable); });
  std::erase_if(until, [](const model::ExitCondition& condition) { return condition.all_of.empty(); });
}

// The innermost frame to whose call one of the paths that `counts` comes back.
std::optional<std::size_t> innermost_return(const std::vector<Path>& paths, const auto& counts) {
  std::optional<std::size_t> frame;
  for (const Path& path : paths) {
    if (path.end == PathEnd::comes_back && counts(path)) frame = std::min(frame.value_or(path.frame), path.frame);
  }
  return frame;
}

class LoopReader {
 public:
  LoopReader(ThreadView& view, EmulatedThread& thread, ObjectMap& objects)
      : view_(view),
        state_(view.reading.state),
        thread_(thread),
        objects_(objects),
        namer_(view, thread.expressions, objects) {}

  void read() {
    std::vector<Path> paths = explore_paths(thread_, 0);
    state_.leaves_after_wait = paths.front().end == PathEnd::leaves && thread_.frames.front().is_in_call;
    if (!state_.object && view_.is_in_atomic_wait) find_object_by_its_test(paths.front());
    // The loop around a semaphore, a future or a barrier is the library's own, and a loop further out is not what ends
    // the wait.
    const model::ObjectKind kind = state_.object ? state_.object->kind : model::ObjectKind::other;
    const bool is_counted = (kind >= model::ObjectKind::semaphore && kind <= model::ObjectKind::barrier) ||
                            (view_.wait.kind >= WaitKind::semaphore && view_.wait.kind <= WaitKind::future) ||
                            view_.wait.owner;
    has_predicate_ = !is_counted && (view_.wait.kind == WaitKind::condition || view_.wait.kind == WaitKind::futex);
    if (has_predicate_) read_predicate(paths);
    for (std::size_t frame = 0, count = 0; count < loop_limit; ++count) {
      read_loop(paths, frame, !is_counted);
      if (paths.front().end == PathEnd::leaves) break;
      frame = std::max(frame, paths.front().frame) + 1;
      while (frame < thread_.frames.size() && !thread_.analysis.may_loop(thread_.frames[frame])) ++frame;
      if (frame >= thread_.frames.size()) break;
      paths = explore_paths(thread_, frame);
    }
    for (const Decision& decision : seen_) note_flags_of(decision);
    if (state_.if_woken == IfWoken::unknown) read_bounds();
  }

 private:
  // For loops that the paths did not explain. Only the end of the outermost is known to be the end of the thread's
  // work.
  void read_bounds() {
    const bool has_own_frame = std::ranges::any_of(thread_.frames, &LiveFrame::is_in_program);
    std::size_t loops = 0;
    for (std::size_t frame = thread_.frames.size(); frame-- > 0 && loops < loop_limit;) {
      if (has_own_frame && !thread_.frames[frame].is_in_program) continue;
      const auto bounds = read_loop_bounds(thread_, frame);
      if (!bounds) continue;
      const bool is_outermost = loops++ == 0;
      const TrendKind kind = !is_outermost       ? TrendKind::nearby_count
                             : bounds->exits > 1 ? TrendKind::retries
                                                 : TrendKind::steps;
      view_.reading.lacks_register = view_.reading.lacks_register || (is_outermost && bounds->lacks_register);
      for (const auto& [exit, gap] : bounds->gaps) {
        // The exit's second byte keeps this trend apart from one that a path gave at another reading.
        if (std::ranges::count(view_.reading.points, exit, &TrendPoint::branch) == 0)
          view_.reading.points.push_back({exit + 1, {.kind = kind, .is_relative = true}, gap});
      }
    }
  }

  bool holds(const Decision& decision) const { return thread_.expressions.holds(decision.test).value_or(false); }
  bool all_hold(const Clause& clause) const {
    return std::ranges::all_of(clause, [&](const Decision& one) { return holds(one); });
  }
  bool reads_clock(const Clause& clause) const {
    return std::ranges::any_of(clause, [&](const Decision& one) { return namer_.reads_clock(one.test); });
  }

  // The C++ library's wait begins by reading its object again.
  void find_object_by_its_test(const Path& real) {
    for (const Decision& decision : real.decisions) {
      for (const ExpressionId input : thread_.expressions.inputs_of(decision.test.comparison)) {
        const Expression read = thread_.expressions[input];
        const auto part = read.form == Form::load ? objects_.find(*thread_.expressions.value(read.left)) : std::nullopt;
        if (part && part->type->object_kind >= model::ObjectKind::semaphore)
          return set_waited_object(view_, *part, objects_);
      }
    }
  }

  void set_until(const std::vector<Clause>& clauses) {
    for (const Clause& clause : clauses) {
      if (reads_clock(clause) || state_.until.size() == clause_limit) continue;
      model::ExitCondition condition;
      for (const Decision& decision : clause) {
        if (clause.size() > 1 && own_counters_.contains(decision.pc)) continue;
        std::ranges::move(namer_.describe(decision.test), std::back_inserter(condition.all_of));
        if (decision.is_written && clauses.size() == 1 && clause.size() == 1) note_spin_lock(decision);
      }
      const auto is_wider = [&](const model::ExitCondition& known) { return is_part_of(known, condition); };
      if (condition.all_of.empty() || std::ranges::any_of(state_.until, is_wider)) continue;
      std::erase_if(state_.until, [&](const model::ExitCondition& known) { return is_part_of(condition, known); });
      state_.until.push_back(std::move(condition));
    }
    drop_repeated_tests(state_.until);
  }

  // A loop that waits for one flag to be clear, and itself sets that flag on its way out, is taking a lock.
  void note_spin_lock(const Decision& decision) {
    const auto inputs = namer_.inputs_of(decision.test);
    if (state_.object || inputs.size() != 1 || holds(decision) || inputs.front().variable.value != 1) return;
    const Part& part = inputs.front().part;
    if (inputs.front().variable.kind != ValueKind::flag &&
        (inputs.front().variable.kind != ValueKind::number || decision.is_self_driven))
      return;
    set_waited_object(view_, part, objects_);
    state_.object->kind = model::ObjectKind::spin_lock;
  }

  // The loop around a condition wait changes nothing that it tests. A path that does has got past the wait, even if it
  // then does its work and comes back.
  void read_predicate(const std::vector<Path>& paths) {
    const Path& real = paths.front();
    const auto frame = innermost_return(paths, changes_nothing);
    const auto stays = [&](const Path& path) {
      return path.end == PathEnd::comes_back && path.frame == frame && changes_nothing(path);
    };
    const std::vector<Clause> clauses = find_exit_conditions(paths, stays, true);
    const auto is_met = [&](const Clause& clause) {
      const bool is_consumed = real.end != PathEnd::comes_back || real.frame != frame ||
                               std::ranges::any_of(clause, &Decision::is_self_driven);
      return !reads_clock(clause) && is_consumed && all_hold(clause);
    };
    if (stays(real) && (real.guesses.empty() || !clauses.empty())) {
      state_.if_woken = IfWoken::waits_again;
    } else if (!stays(real) && std::ranges::any_of(clauses, is_met)) {
      state_.if_woken = IfWoken::goes_on;
    } else if (real.end == PathEnd::leaves && view_.wait.kind == WaitKind::condition && real.guesses.empty() &&
               std::ranges::all_of(paths, [](const Path& path) { return path.end == PathEnd::leaves; })) {
      state_.if_woken = IfWoken::tests_nothing;
    }
    if (state_.if_woken != IfWoken::unknown) set_until(clauses);
  }

  void read_loop(const std::vector<Path>& paths, std::size_t start, bool may_set_until) {
    const Path& real = paths.front();
    view_.reading.lacks_register = view_.reading.lacks_register || real.lacks_register;
    const auto frame =
        real.end == PathEnd::comes_back ? real.frame : innermost_return(paths, [](const Path&) { return true; });
    const auto stays = [&](const Path& path) {
      return path.end == PathEnd::circles || (path.end == PathEnd::comes_back && path.frame == frame);
    };
    std::vector<Clause> clauses = find_exit_conditions(paths, stays);
    // A condition that is met, of a loop that goes on, is tested only after some call has gone another way.
    if (stays(real)) std::erase_if(clauses, [&](const Clause& clause) { return all_hold(clause); });
    for (const Path& path : paths) seen_.insert(seen_.end(), path.decisions.begin(), path.decisions.end());
    for (const Decision& decision : real.decisions) {
      if (decision.is_self_driven && !has_predicate_) own_counters_.insert(decision.pc);
    }
    bool ends_by_itself = false;
    for (const Clause& clause : stays(real) ? clauses : std::vector<Clause>()) {
      const bool has_other_exit =
          real.has_guessed_exit || clauses.size() > 1 || std::ranges::any_of(paths, [&](const Path& path) {
            return path.end == PathEnd::leaves &&
                   std::ranges::count(path.decisions, clause.back().test, &Decision::test) == 0;
          });
      ends_by_itself = read_exit(paths, start, clause, has_other_exit) || ends_by_itself;
    }
    if (!may_set_until || !state_.until.empty() || state_.if_woken != IfWoken::unknown ||
        (ends_by_itself && clauses.size() == 1))
      return;
    set_until(clauses);
    const auto is_met = [&](const Clause& clause) { return !reads_clock(clause) && all_hold(clause); };
    if (has_predicate_ && start == 0 && !stays(real) && std::ranges::any_of(clauses, is_met))
      state_.if_woken = IfWoken::goes_on;
    // Only if every path was followed to its end is it known that there is no other way out.
    const bool has_no_exit = !real.has_guessed_exit && std::ranges::all_of(paths, stays) && thread_.steps_left > 0 &&
                             thread_.analysis.leading_back(thread_.frames[real.frame]) != nullptr;
    if (stays(real) && (!state_.until.empty() || has_no_exit)) state_.if_woken = IfWoken::waits_again;
  }

  // Returns true if the loop itself drives the clause towards holding.
  bool read_exit(const std::vector<Path>& paths, std::size_t start, const Clause& clause, bool has_other_exit) {
    const Path& real = paths.front();
    const auto as_on = [](const Path& path, const Decision& decision) {
      const auto found = std::ranges::find(path.decisions, decision.pc, &Decision::pc);
      return found != path.decisions.end() ? *found : decision;
    };
    // The tests before the last unmet one must be those of inner loops, which end by themselves.
    const Decision* exit = nullptr;
    for (const Decision& decision : clause) {
      if (holds(decision)) continue;
      if (exit != nullptr && !as_on(real, *exit).is_self_driven) return false;
      exit = &decision;
    }
    const auto leaving = std::ranges::find_if(paths, [&](const Path& path) {
      return std::ranges::all_of(clause, [&](const Decision& one) {
        return std::ranges::count(path.decisions, one.test, &Decision::test) > 0;
      });
    });
    if (exit == nullptr || leaving == paths.end()) return false;
    if (namer_.reads_clock(exit->test)) {
      if (leaving->end == PathEnd::leaves) read_deadline(*exit);
      return false;
    }
    const bool is_on_real = std::ranges::count(real.decisions, exit->pc, &Decision::pc) > 0;
    const Decision& driven = as_on(is_on_real ? real : *leaving, *exit);
    const Path& round = is_on_real ? real : *std::ranges::find_if(paths, [&](const Path& path) {
      return &path == &paths.back() || std::ranges::count(path.decisions, exit->test.opposite(), &Decision::test) > 0;
    });
    const Decision tested = is_on_real ? driven : as_on(round, *exit);
    const auto point = measure(tested, real, start, has_other_exit);
    if (point && is_last_loop(*leaving, point->trend.kind != TrendKind::steps || tested.is_used) &&
        view_.reading.points.size() < point_limit)
      view_.reading.points.push_back(*point);
    return tested.is_self_driven;
  }

  // A loop that ends only to be started again, as in a pause made of short sleeps, brings the exit no nearer.
  static bool is_last_loop(const Path& leaving, bool does_work) {
    if (leaving.end == PathEnd::leaves) return true;
    const bool outer_loop_moves = std::ranges::any_of(leaving.decisions, [&](const Decision& decision) {
      return decision.frame == leaving.frame && decision.is_self_driven;
    });
    if (leaving.end == PathEnd::comes_back && outer_loop_moves) return true;
    return does_work && (leaving.end != PathEnd::comes_back || !leaving.guesses.empty());
  }

  void read_deadline(const Decision& exit) {
    state_.leaves_on_timeout = true;
    const Expression compared = thread_.expressions[exit.test.comparison];
    // The clock is in nanoseconds if it has both of its parts, and in seconds if it has one. Any other unit has
    // divided.
    const auto is_clock = [&](ExpressionId id) {
      return thread_.expressions[id].form == Form::clock && thread_.expressions[id].label != 0;
    };
    const auto parts = std::ranges::count_if(thread_.expressions.inputs_of(exit.test.comparison), is_clock);
    if (parts == 0 || !compared.value || thread_.expressions.has_division(exit.test.comparison)) return;
    const std::uint64_t gap = std::min<std::uint64_t>(gap_of(thread_.expressions, exit.test.comparison),
                                                      Span(std::chrono::years(100)).count());
    const auto left = static_cast<std::int64_t>(parts == 1 ? std::min<std::uint64_t>(gap, INT32_MAX) : gap);
    const Span span = parts == 1 ? std::chrono::seconds(left) : Span(left);
    state_.deadline_in = std::max(state_.deadline_in.value_or(span), span);
  }

  std::optional<TrendPoint> measure(const Decision& exit, const Path& real, std::size_t start, bool has_other_exit) {
    if (!thread_.expressions.holds(exit.test)) return std::nullopt;
    const auto inputs = namer_.inputs_of(exit.test);
    TrendPoint point{exit.pc, {.of_wait = start == 0}};
    if (!inputs.empty()) point.trend.variable = inputs.front().part.name;
    const Expression compared = thread_.expressions[exit.test.comparison];
    const bool has_only_names =
        std::ranges::all_of(thread_.expressions.inputs_of(exit.test.comparison), [&](ExpressionId id) {
          return thread_.expressions[id].form == Form::load &&
                 objects_.find(*thread_.expressions.value(thread_.expressions[id].left));
        });
    if (inputs.size() == 1 && inputs.front().variable.kind == ValueKind::size && compared.form == Form::equal) {
      // A linked list is empty when its head points to itself.
      const Part& container = inputs.front().part;
      const bool is_against_head = std::ranges::any_of(std::array{compared.left, compared.right}, [&](ExpressionId id) {
        return thread_.expressions.value(id).value_or(0) - container.start < container.size;
      });
      // The loop may instead be waiting for the container to fill.
      const auto size = static_cast<std::uint64_t>(*inputs.front().variable.value);
      const bool is_against_limit =
          thread_.expressions[compared.right].form == Form::constant && thread_.expressions.value(compared.right) != 0;
      if (is_against_head || (has_only_names && !is_against_limit))
        return size == 0
                   ? std::nullopt
                   : std::optional(TrendPoint{exit.pc, {TrendKind::items, point.trend.variable, start == 0}, size});
    }
    if (exit.is_self_driven) {
      const auto rounds = count_rounds_left(thread_, start, real, exit);
      point.trend.kind = has_other_exit && !exit.is_used ? TrendKind::retries : TrendKind::steps;
      point.trend.variable.clear();
      point.left = rounds.value_or(0);
      return rounds ? std::optional(point) : std::nullopt;
    }
    const auto is_quantity = [](const ComparisonNamer::NamedInput& input) {
      return input.variable.kind == ValueKind::number || input.variable.kind == ValueKind::size;
    };
    point.left = gap_of(thread_.expressions, exit.test.comparison);
    // With no names, only a small number is taken for a count. A large one may be an address or a time.
    constexpr std::uint64_t largest_nameless = 1'000'000;
    const bool is_count =
        inputs.empty() ? point.left < largest_nameless && compared.size > 1 : std::ranges::all_of(inputs, is_quantity);
    return is_count && point.left > 0 ? std::optional(point) : std::nullopt;
  }

  void note_flags_of(const Decision& decision) {
    for (auto& [part, variable] : namer_.inputs_of(decision.test)) {
      const bool may_be_flag = variable.kind == ValueKind::flag || variable.kind == ValueKind::enumerator ||
                               (variable.kind == ValueKind::number && (variable.value == 0 || variable.value == 1));
      if (!may_be_flag || decision.is_self_driven) continue;
      if (model::Variable* added = view_.add_variable(part, variable)) added->is_tested = true;
    }
  }

  ThreadView& view_;
  model::ProgramState& state_;
  EmulatedThread& thread_;
  ObjectMap& objects_;
  ComparisonNamer namer_;
  bool has_predicate_ = false;
  std::set<Address> own_counters_;  // The branches of inner loops that end by themselves.
  std::vector<Decision> seen_;      // Those of all the paths.
};

}  // namespace

void read_loops(ThreadView& view, EmulatedThread& thread, ObjectMap& objects) {
  if (!thread.frames.empty()) LoopReader(view, thread, objects).read();
}

}  // namespace poolstat::capture
