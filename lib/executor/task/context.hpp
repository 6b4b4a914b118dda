// The calling thread's context, and how a task takes it along.
#pragma once

#include <any>
#include <atomic>
#include <poolstat/context.hpp>
#include <vector>

#include "executor/task/callbacks.hpp"

namespace poolstat::detail {

// Never changes once it is shared.
struct Context {
  // Another library's thread-locals, which the hooks of `pool` have captured, and the context that was set with them.
  struct Captured {
    std::shared_ptr<const Callbacks> pool;
    std::any state;
    Attachment context;
  };

  std::atomic<std::size_t> references = 1;
  std::vector<std::pair<const AnyContextKey*, std::shared_ptr<const AnyContextValue>>> values;
  std::optional<Captured> captured;
};

// Holds one reference. It is null again by the time that the thread ends.
inline constinit thread_local Context* current_context = nullptr;

[[nodiscard]] inline Attachment share(Context* context) {
  if (context != nullptr) ++context->references;
  return Attachment(context);
}

// The calling thread's context, with what the pool's capture_context hook returns. Empty if there is neither.
[[nodiscard]] Attachment capture_context(const std::shared_ptr<const Callbacks>& pool);

// Gives the calling thread a task's context, which may be empty, until the end of the scope.
class ScopedContext {
 public:
  explicit ScopedContext(Attachment context);
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;
  ~ScopedContext();

 private:
  Attachment outer_;
  std::optional<Context::Captured> outer_captured_;
};

}  // namespace poolstat::detail
