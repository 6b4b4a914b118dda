// Values that follow work from thread to thread, such as the id of a trace.
//
//   inline const poolstat::ContextKey<TraceId> trace_id("trace");
//   const poolstat::ContextScope scope(trace_id, request.trace);
//   pool.post([] { log(*poolstat::this_task::context(trace_id)); });
//
// A task has the values that were set where it was submitted, and a coroutine keeps its own across co_await. Tasks
// share a value and never copy it, so it must be safe to read from several threads at once.
#pragma once

#include <memory>
#include <poolstat/detail/attachment.hpp>
#include <string_view>
#include <type_traits>

namespace poolstat {
namespace detail {

// A key is known by its address.
class AnyContextKey {
 public:
  constexpr explicit AnyContextKey(std::string_view name) noexcept : name_(name) {}
  AnyContextKey(const AnyContextKey&) = delete;
  AnyContextKey& operator=(const AnyContextKey&) = delete;
  [[nodiscard]] std::string_view name() const { return name_; }

 private:
  std::string_view name_;
};

struct AnyContextValue {};
template <class T>
struct ContextValue : AnyContextValue {
  explicit ContextValue(T given) : value(std::move(given)) {}
  T value;
};

[[nodiscard]] const AnyContextValue* find_in_context(const AnyContextKey& key);

}  // namespace detail

// Names one value of type T. The key and its name must outlive the tasks that use it, so make it a constant.
template <class T>
class ContextKey : public detail::AnyContextKey {
 public:
  constexpr explicit ContextKey(std::string_view name) noexcept : AnyContextKey(name) {}
};

// Sets a value for the calling thread or coroutine until the end of the scope. Scopes must end in the reverse order of
// their start, which local variables do.
class ContextScope {
 public:
  template <class T>
  ContextScope(const ContextKey<T>& key, std::type_identity_t<T> value) {
    enter(key, std::make_shared<const detail::ContextValue<T>>(std::move(value)));
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  void enter(const detail::AnyContextKey& key, std::shared_ptr<const detail::AnyContextValue> value);

  detail::Attachment outer_;
};

namespace this_task {

// Returns null if the value is not set. The pointer is good until the end of the scope or the task that has the value.
template <class T>
[[nodiscard]] const T* context(const ContextKey<T>& key) {
  const auto* found = static_cast<const detail::ContextValue<T>*>(detail::find_in_context(key));
  return found != nullptr ? std::addressof(found->value) : nullptr;
}

}  // namespace this_task
}  // namespace poolstat
