#include <poolstat/detail/cell.hpp>
#include <poolstat/errors.hpp>
#include <string>

namespace poolstat {
namespace {

const char* explain(RejectReason reason) {
  switch (reason) {
    case RejectReason::saturated: return "it is saturated: all its threads are busy and its queue is full";
    case RejectReason::shut_down: return "it is shut down";
    case RejectReason::no_thread: return "it could not start a thread";
    case RejectReason::forked: return "this process is a forked child, and the pool's threads stayed in the parent";
  }
  return "";
}

}  // namespace

const char* Cancelled::what() const noexcept { return "the task was cancelled"; }

Rejected::Rejected(RejectReason reason, std::string_view pool)
    : std::runtime_error("pool \"" + std::string(pool) + "\" refused the task, because " + explain(reason)),
      reason_(reason) {}

void detail::refuse_empty_callable() { throw std::invalid_argument("poolstat: the task is an empty callable"); }

void detail::refuse_lazy_coroutine() {
  throw std::invalid_argument(
      "poolstat: the task is a lazy coroutine, which would be destroyed without running. Use spawn for a "
      "poolstat::Async. For another kind, post a function that starts the coroutine and waits for it");
}

}  // namespace poolstat
