#include "service/signal_chain.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <optional>
#include <utility>

#include "record/thread_id.hpp"

namespace poolstat::service {
namespace {

// Each displaced handler gets a link, with a handler function of its own. So when the program saves one of these
// functions, and later calls or restores it, the function still leads to the handler that it led to then.
struct Link {
  int signal = 0;  // these three never change once the link is in use
  struct sigaction displaced{};
  bool is_later = false;  // the displaced handler was installed after the Lifecycle was made

  std::atomic<pid_t> forwarding_thread = 0;
  std::atomic<bool> is_spent = false;  // for SA_RESETHAND
};

constexpr std::array shutdown_signals{SIGTERM, SIGINT};
constexpr std::size_t max_links = 64;
// These flags mean nothing for the two signals, so they mark a handler as that of some copy of this library. Two copies
// would otherwise keep stepping in front of each other.
constexpr int own_mark = SA_NOCLDSTOP | SA_NOCLDWAIT;

constinit std::array<Link, max_links> links{};
constinit std::atomic<std::size_t> link_count = 0;
constinit std::atomic<SignalListener> signal_listener = nullptr;
constinit std::atomic<pid_t> installing_process = 0;

bool is_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool has_flag(const struct sigaction& action, unsigned flag) {
  return (static_cast<unsigned>(action.sa_flags) & flag) != 0;
}

void forward(Link& link, siginfo_t* info, void* context) {
  if (has_flag(link.displaced, SA_RESETHAND) && link.is_spent.exchange(true)) return;
  link.forwarding_thread = record::own_thread_id();
  if (has_flag(link.displaced, SA_SIGINFO)) {
    link.displaced.sa_sigaction(link.signal, info, context);
  } else {
    link.displaced.sa_handler(link.signal);
  }
  link.forwarding_thread = 0;
}

void handle(Link& link, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const auto is_forwarding = [self = record::own_thread_id(), &link](const Link& other) {
    return other.forwarding_thread == self && other.signal == link.signal;
  };
  const bool is_heard = signal_listener.load()(link.signal, std::ranges::any_of(links, is_forwarding));
  const bool is_forked = getpid() != installing_process;
  if (is_function(link.displaced) && (link.is_later || !is_forked)) {
    if (!is_forwarding(link)) forward(link, info, context);
  } else if (!is_heard &&
             (is_forked || (link.displaced.sa_handler == SIG_DFL && std::ranges::none_of(links, is_forwarding)))) {
    // A forked child has the handler, but no thread to act on it. Or the program has put this handler back after the
    // last Lifecycle ended.
    std::signal(link.signal, SIG_DFL);
    raise(link.signal);
  }
  errno = saved_errno;
}

using Handler = void (*)(int, siginfo_t*, void*);

template <std::size_t Index>
void on_signal(int /*signal*/, siginfo_t* info, void* context) {
  handle(links[Index], info, context);
}

constexpr auto handlers = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<Handler, max_links>{on_signal<Index>...};
}(std::make_index_sequence<max_links>());

struct sigaction current_action(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action;
}

Link* link_of(const struct sigaction& action) {
  const auto found = std::ranges::find(handlers, action.sa_sigaction);
  return found != handlers.end() ? &links[static_cast<std::size_t>(found - handlers.begin())] : nullptr;
}

std::optional<std::size_t> link_for(int signal, const struct sigaction& displaced, bool is_later) {
  for (std::size_t index = 0; index < link_count; ++index) {
    const Link& link = links[index];
    if (link.signal == signal && link.is_later == is_later && link.displaced.sa_handler == displaced.sa_handler &&
        link.displaced.sa_flags == displaced.sa_flags) {
      return index;
    }
  }
  if (link_count == max_links) return std::nullopt;
  Link& link = links[link_count];
  link.signal = signal;
  link.displaced = displaced;
  link.is_later = is_later;
  return link_count++;
}

void step_in_front(int signal, bool is_later) {
  const struct sigaction displaced = current_action(signal);
  const bool is_other_copy = is_function(displaced) && (displaced.sa_flags & own_mark) == own_mark;
  if (link_of(displaced) != nullptr || (is_later && (is_other_copy || displaced.sa_handler == SIG_IGN))) return;
  const std::optional<std::size_t> index = link_for(signal, displaced, is_later);
  if (!index) return;
  links[*index].is_spent = false;

  // The displaced handler keeps its mask and its stack, and interrupts system calls if it did before.
  struct sigaction action{};
  action.sa_sigaction = handlers[*index];
  action.sa_mask = displaced.sa_mask;
  action.sa_flags = SA_SIGINFO | (is_function(displaced) ? displaced.sa_flags & (SA_RESTART | SA_ONSTACK) : SA_RESTART);
  action.sa_flags |= own_mark;
  struct sigaction replaced{};
  sigaction(signal, &action, &replaced);
  // Another thread has just installed a handler. It stays, until the next call steps in front of it.
  if (replaced.sa_handler != displaced.sa_handler) sigaction(signal, &replaced, nullptr);
}

}  // namespace

void install_signal_handlers(SignalListener listener) {
  signal_listener = listener;
  installing_process = getpid();
  for (const int signal : shutdown_signals) step_in_front(signal, false);
}

void reclaim_signal_handlers() {
  for (const int signal : shutdown_signals) step_in_front(signal, true);
}

void restore_signal_handlers() {
  for (const int signal : shutdown_signals) {
    const Link* link = link_of(current_action(signal));
    if (link == nullptr) continue;
    struct sigaction action = link->displaced;
    if (link->is_spent) action.sa_handler = SIG_DFL;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace poolstat::service
