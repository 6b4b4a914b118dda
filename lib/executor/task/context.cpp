#include "executor/task/context.hpp"

namespace poolstat {
namespace detail {
namespace {

// Returns the context that the thread had.
Attachment exchange_context(Attachment context) {
  return Attachment(std::exchange(current_context, context.release_context()));
}

void restore(const Context::Captured& captured) {
  captured.pool->call("restore_context hook", captured.pool->hooks().restore_context, captured.state);
}

// An exception from the hook goes to on_error, and leaves the state empty.
Context::Captured capture_with_hook(const std::shared_ptr<const Callbacks>& pool) {
  Context::Captured captured{.pool = pool};
  const auto capture = [&] { captured.state = pool->hooks().capture_context(); };
  pool->call("capture_context hook", std::function<void()>(capture));
  return captured;
}

}  // namespace

[[gnu::noinline]] void Attachment::drop_context() noexcept {
  Context* context = release_context();
  sanitizer_release(context);
  if (--context->references != 0) return;
  sanitizer_acquire(context);
  delete context;
}

[[gnu::noinline]] Attachment capture_context(const std::shared_ptr<const Callbacks>& pool) {
  if (!pool->hooks().capture_context) return share(current_context);
  auto context = std::make_unique<Context>();
  context->captured = capture_with_hook(pool);
  context->captured->context = share(current_context);
  return Attachment(context.release());
}

ScopedContext::ScopedContext(Attachment context) {
  if (context && context.context()->captured) {
    const Context::Captured& captured = *context.context()->captured;
    outer_captured_ = capture_with_hook(captured.pool);
    restore(captured);
    context = share(captured.context.context());
  }
  outer_ = exchange_context(std::move(context));
}

ScopedContext::~ScopedContext() {
  exchange_context(std::move(outer_));
  if (outer_captured_) restore(*outer_captured_);
}

const AnyContextValue* find_in_context(const AnyContextKey& key) {
  if (current_context == nullptr) return nullptr;
  for (const auto& [known, value] : current_context->values) {
    if (known == &key) return value.get();
  }
  return nullptr;
}

}  // namespace detail

// The new context has a list of its own, so that a task that sets a value and posts its successor builds up no chain.
void ContextScope::enter(const detail::AnyContextKey& key, std::shared_ptr<const detail::AnyContextValue> value) {
  auto context = std::make_unique<detail::Context>();
  if (detail::current_context != nullptr) context->values = detail::current_context->values;
  std::erase_if(context->values, [&](const auto& entry) { return entry.first == &key; });
  context->values.emplace_back(&key, std::move(value));
  outer_ = detail::exchange_context(detail::Attachment(context.release()));
}

ContextScope::~ContextScope() { detail::exchange_context(std::move(outer_)); }

}  // namespace poolstat
