// A path through the wait graph, from where an exit starts to one root cause. It is all that a rule sees of the graph.
#pragma once

#include <optional>
#include <vector>

#include "diagnose/graph/starts.hpp"
#include "diagnose/graph/wait_graph.hpp"

namespace poolstat::diagnose {

// One thread on a chain, and the edges from it to the next thread taken together.
struct Step {
  const Thread* thread = nullptr;  // Null at the start of a chain from a pool that nobody waits for.
  // What the thread waits for. It is `nothing` for a thread that is at work, or that goes from one wait to another.
  Awaits awaits = Awaits::nothing;
  const Thread* next = nullptr;         // Null at the end of a chain that is not a cycle.
  Evidence evidence;                    // For `next`: the least certain of the edges that lead there.
  Threads alternatives;                 // For an inferred edge: the threads that are as plausible as `next`.
  const record::Pool* pool = nullptr;   // The pool that the wait goes through, or ends in.
  const record::Pool* queue = nullptr;  // The pool whose queue has to move for the wait to end.
  Pid process = 0;                      // Another process that the wait leads into.
  // The suspended tasks, and the things that they await, that lie between the thread and `next`.
  std::vector<const AwaitNode*> path;
  std::optional<std::size_t> path_cycle_from;  // The member of `path` that its last leads back to.
};

enum class Outlook : std::uint8_t {
  draining,   // The end of the chain makes progress.
  undecided,  // Something might still end the wait: a timer, a running thread, or something outside the snapshot.
  stuck,      // Nothing in the snapshot can end it.
  proven,     // The same, on seen edges and proven waits alone.
};

struct Chain {
  Start start = Start::none;
  std::vector<Step> steps;                // Never empty.
  std::optional<std::size_t> cycle_from;  // The step that the last one leads back to.
  bool is_deadlock = false;               // The cycle has no way out, except perhaps a time-out.
  Outlook outlook = Outlook::undecided;
  // The step whose thread is the root cause. It is the last, unless the chain ends in a library's own thread, or in a
  // cycle through programs whose source is not at hand.
  std::size_t root = 0;
  Threads same_for;  // Other threads that are held up in just the same way.

  // For a chain that ends in a wait to which no thread is tied: the busy threads, and one that is plainly at work.
  Threads possibly_related;
  const Thread* untied_work = nullptr;

  [[nodiscard]] Threads threads() const;
  [[nodiscard]] const Step& last() const { return steps.back(); }
  [[nodiscard]] const Thread* last_thread() const { return steps.back().thread; }
  [[nodiscard]] const Thread* root_thread() const { return steps[root].thread; }
  [[nodiscard]] bool ends_in_library_thread() const { return root + 1 < steps.size() && !cycle_from; }
  [[nodiscard]] bool is_inferred() const;
  // The last step that waits for such a thing, or null.
  [[nodiscard]] const Step* find(std::initializer_list<Awaits> kinds) const;
  // The pool in which the chain ends with no thread to blame, or null.
  [[nodiscard]] const record::Pool* end_pool() const;
  // The suspended task, promise or handed-back task in which the chain ends, or null.
  [[nodiscard]] const AwaitNode* end_await() const;
  // The last suspended task after the chain's last thread, or null.
  [[nodiscard]] const AwaitNode* last_suspended() const;
  [[nodiscard]] Pid end_process(const Analysis& analysis) const;
  // The chain up to and including one step, with that step as its root.
  [[nodiscard]] Chain ending_at(const Step& step) const;
};

// The chain of one thread that waits for nothing in particular.
Chain chain_of(const Thread& thread);

const record::ShutdownPhase* phase_under_way(const record::Lifecycle& lifecycle);
// True if a deadline of the shutdown has passed, or a task on the chain has left a stop request unanswered.
bool is_overdue(const Analysis& analysis, const Chain& chain);

struct Chains {
  std::vector<Chain> exits;   // From the starts to each root cause.
  std::vector<Chain> proven;  // Deadlocks and abandoned locks that no exit leads to.
  std::size_t left_out = 0;   // Further root causes, beyond the limit.
  // Processes that the waits lead into, and that are not in the snapshot.
  std::vector<Pid> missing_processes;
};

Chains find_chains(const Analysis& analysis);

}  // namespace poolstat::diagnose
