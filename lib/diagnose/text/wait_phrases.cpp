// The phrases for what a thread waits for.
#include <algorithm>

#include "diagnose/text/runtime_phrases.hpp"
#include "diagnose/text/state_phrases.hpp"
#include "model/names.hpp"

namespace poolstat::diagnose {
namespace {

using model::DescriptorKind;
using model::WaitKind;

std::string named(std::string_view noun, const std::string& name, std::uint64_t address) {
  return name.empty() ? fmt::format("{} at {:#x}", noun, address) : fmt::format("{} {}", noun, name);
}

std::string object_of(std::string_view noun, const model::Wait& wait) {
  // The C++ library keeps a table of futexes for the atomics that cannot be one themselves.
  return wait.name.empty() || wait.name.starts_with("std::") ? fmt::format("a {}", noun)
                                                             : fmt::format("{} {}", noun, wait.name);
}

std::string other_end(const model::Descriptor& descriptor, const Thread& user) {
  if (descriptor.peers.empty()) return "";
  if (user.wait.kind == WaitKind::file_lock) return ", held by " + describe(descriptor.peers, user.pid);
  return ", whose other end is open in " + describe(descriptor.peers, user.pid);
}

std::string full_or_empty(const Thread& user) {
  if (user.wait.kind == WaitKind::read) return "an empty ";
  return user.wait.kind == WaitKind::write ? "a full " : "a ";
}

std::string socket_of(const model::Descriptor& descriptor, std::string_view protocol) {
  if (descriptor.listening) return fmt::format("a {} socket listening on {}", protocol, descriptor.name);
  if (!descriptor.remote.empty()) return fmt::format("a {} connection to {}", protocol, descriptor.remote);
  return fmt::format("a {} socket{}", protocol, descriptor.name.empty() ? "" : " at " + descriptor.name);
}

std::string on_descriptors(const Thread& thread) {
  const model::Wait& wait = thread.wait;
  std::vector<std::string> items;
  items.reserve(wait.descriptors.size());
  for (const model::Descriptor& descriptor : wait.descriptors) items.push_back(describe(descriptor, thread));
  if (items.empty()) return "waits in " + wait.call;
  if (items.size() == 1) return fmt::format("waits in {} on {}", wait.call, items.front());
  constexpr std::size_t shown = 4;
  const bool cut = wait.descriptor_count > shown;
  items.resize(std::min(items.size(), shown));
  return fmt::format("waits in {} on {} descriptors: {}{}", wait.call, wait.descriptor_count, fmt::join(items, "; "),
                     cut ? "; and more" : "");
}

std::string recorded_wait(const Analysis& analysis, const Thread& thread) {
  const record::Wait& wait = *analysis.wait(thread).recorded;
  const record::Pool* pool = analysis.pool(thread.pid, wait.pool);
  const std::string of_pool = pool != nullptr ? pool_of(*pool) : "a pool";
  switch (wait.kind) {
    case record::WaitKind::termination: return "waits for " + of_pool;
    case record::WaitKind::future: {
      const bool running = analysis.thread_running(thread.pid, wait.task) != nullptr;
      const std::string task = wait.name.empty() ? "a task" : fmt::format("task \"{}\"", wait.name);
      const bool may_run_unnamed = pool != nullptr && wait.site.line != 0 && pool->ledger.active > 0 &&
                                   std::ranges::count(pool->queued, wait.site, &record::TaskGroup::site) == 0 &&
                                   std::ranges::count(pool->delayed, wait.site, &record::TaskGroup::site) == 0;
      if (wait.await != 0 || may_run_unnamed) return "waits for the result of " + task;
      return fmt::format("waits for the result of {}{}", task,
                         running ? "" : ", which " + of_pool + " has not started");
    }
    case record::WaitKind::promise:
      return wait.name.empty() ? "waits for a promise" : fmt::format("waits for promise \"{}\"", wait.name);
    case record::WaitKind::join: return "waits for a combination of futures";
    case record::WaitKind::queue_space: return "waits for room in the queue of " + of_pool;
    case record::WaitKind::lock:
    case record::WaitKind::shared_lock: return "wants " + lock_of(analysis, thread);
    case record::WaitKind::condition: return "waits on " + named("condition variable", wait.name, wait.object);
    case record::WaitKind::holds: return fmt::format("waits for the holds on \"{}\" to be released", wait.name);
    default: return "";
  }
}

std::string noun_for(model::ObjectKind kind) {
  constexpr auto nouns = model::name_list("", "mutex ", "read-write lock ", "spin lock ", "", "semaphore ", "future ",
                                          "latch ", "barrier ", "atomic ", "");
  return std::string(nouns.at(static_cast<std::size_t>(kind)));
}

// Nothing if the object has no name in the program, or is of a class that says less than the library's call does.
std::string wait_on_object(const Analysis& analysis, const Thread& thread) {
  const std::string name = name_of_object(analysis, thread);
  const model::ObjectKind kind = name.empty() ? model::ObjectKind::other : analysis.object(thread)->kind;
  if (kind == model::ObjectKind::other || thread.wait.kind == WaitKind::condition_destroy) return "";
  const bool gathers = kind == model::ObjectKind::barrier || kind == model::ObjectKind::latch;
  const bool has_predicate = kind != model::ObjectKind::semaphore && kind != model::ObjectKind::future &&
                             kind != model::ObjectKind::atomic && !gathers;
  return fmt::format("waits {} {}{}{}",
                     gathers                             ? "at"
                     : kind == model::ObjectKind::future ? "for"
                                                         : "on",
                     noun_for(kind), name, has_predicate ? until(analysis, thread) : "");
}

std::string kernel_wait(const Analysis& analysis, const Thread& thread) {
  const model::Wait& wait = thread.wait;
  const StackFacts& facts = analysis.facts(thread);
  const ResolvedWait& resolved = analysis.wait(thread);
  if (resolved.what == Awaits::lock || resolved.what == Awaits::initialiser)
    return "wants " + lock_of(analysis, thread);
  if (std::string text = runtime_wait(analysis, thread); !text.empty()) return text;
  if (wait.kind == WaitKind::join) return "joins " + (wait.owner ? who(analysis, wait.owner->tid) : "a thread");
  if (std::string text = resolved.what == Awaits::event ? wait_on_object(analysis, thread) : ""; !text.empty())
    return text;
  if (analysis.object(thread) != nullptr && analysis.object(thread)->kind == model::ObjectKind::future)
    return "waits for a std::future";
  if (facts.is_in_library_call() && (resolved.what == Awaits::event || facts.waits_for_tasks || facts.joins)) {
    const std::string name = name_of_object(analysis, thread);
    return facts.call.empty()
               ? "waits inside " + facts.library
               : fmt::format("waits in {} ({}){}", facts.call, facts.library, name.empty() ? "" : " on " + name);
  }
  switch (resolved.kind) {
    case WaitKind::condition:
      return "waits on " + object_of("condition variable", wait) +
             (analysis.is_state_of_wait(thread) ? until(analysis, thread) : "");
    case WaitKind::condition_destroy: {
      const std::string name = name_of_object(analysis, thread);
      return "is destroying " + (name.empty() ? object_of("condition variable", wait) : "condition variable " + name);
    }
    case WaitKind::semaphore: return "waits on " + object_of("semaphore", wait);
    case WaitKind::barrier: return "waits at " + object_of("barrier", wait);
    case WaitKind::future: return "waits for a std::future";
    case WaitKind::futex:
      return facts.call.empty() || facts.call == "syscall" ? "waits on " + object_of("futex", wait)
                                                           : "waits in " + facts.call;
    case WaitKind::signal: return "waits for a signal in " + wait.call;
    case WaitKind::open: return "waits to open " + wait.name;
    case WaitKind::child:
      return "waits for " +
             (wait.children.empty() ? "a child"
                                    : (wait.children.size() == 1 ? "its child " : "one of its children ") +
                                          describe(wait.children, thread.pid)) +
             " to end";
    case WaitKind::unknown: return wait.call.empty() || is_stopped(thread) ? "" : "waits in " + wait.call;
    default: break;
  }
  if (!is_io(wait.kind)) return "";
  const bool names_call = facts.is_in_library_call() && facts.own_frame && !facts.call.empty();
  return on_descriptors(thread) + (names_call ? fmt::format(", inside {} ({})", facts.call, facts.library) : "");
}

}  // namespace

std::string lock_of(const Analysis& analysis, const Thread& waiter) {
  if (const record::Wait* recorded = analysis.wait(waiter).recorded)
    return named("lock", recorded->name, recorded->object);
  const model::Wait& wait = waiter.wait;
  if (wait.name == model::interpreter_lock_name) return wait.name;
  if (!wait.type.empty()) return named(wait.type, wait.name, wait.address);
  if (analysis.facts(waiter).language == Language::rust && wait.kind == WaitKind::futex) {
    const auto is_of_rwlock = [](const model::Frame& frame) {
      return frame.function.find("rwlock::") != std::string::npos;
    };
    return std::ranges::any_of(analysis.frames(waiter), is_of_rwlock) ? "an RwLock" : "a Mutex";
  }
  const std::string readers =
      wait.readers > 0 ? fmt::format(" ({} inside)", model::format_count(wait.readers, "reader")) : "";
  if (const std::string name = name_of_object(analysis, waiter);
      !name.empty() && analysis.wait(waiter).what == Awaits::lock) {
    const model::ObjectKind kind = analysis.object(waiter)->kind;
    if (kind != model::ObjectKind::other)
      return (kind <= model::ObjectKind::spin_lock ? noun_for(kind) : "lock ") + name + readers;
  }
  constexpr std::string_view guard = "guard variable for ";
  switch (wait.kind) {
    case WaitKind::mutex: return named("mutex", wait.name, wait.address);
    case WaitKind::rwlock: return named("read-write lock", wait.name, wait.address) + readers;
    case WaitKind::stdio_lock:
      return wait.name.find("stdout") != std::string::npos ? "the lock of stdout" : "the lock of a stdio stream";
    case WaitKind::loader_lock: return "the dynamic loader's lock";
    case WaitKind::libc_lock: return "a lock inside libc";
    case WaitKind::static_initialiser:
      return "the initialiser of " + (wait.name.starts_with(guard)
                                          ? model::fold_function(wait.name.substr(guard.size()))
                                          : "a static variable");
    case WaitKind::call_once: return named("call_once flag", wait.name, wait.address);
    // A library's lock that is built on a condition variable lies somewhere inside the library's own state.
    case WaitKind::condition: return "a lock through " + analysis.facts(waiter).call;
    default: return fmt::format("{} through {}", object_of("lock", wait), analysis.facts(waiter).call);
  }
}

std::string waits_for(const Analysis& analysis, const Thread& thread) {
  if (analysis.wait(thread).recorded != nullptr) return recorded_wait(analysis, thread);
  std::string text = kernel_wait(analysis, thread);
  if (!analysis.wait(thread).timed) return text;
  if (!text.empty() && thread.wait.timeout) text += ", for at most " + model::format_duration(*thread.wait.timeout);
  if (!text.empty() && thread.wait.time_left)
    text += ", for at most " + model::format_duration(*thread.wait.time_left) + " more";
  return text;
}

std::string describe(const model::Descriptor& descriptor, const Thread& user) {
  std::string what = descriptor.name;
  switch (descriptor.kind) {
    case DescriptorKind::closed:
      return fmt::format("descriptor {}, which was closed after the call began", descriptor.number);
    case DescriptorKind::pipe: what = full_or_empty(user) + "pipe"; break;
    case DescriptorKind::fifo: what = full_or_empty(user) + "FIFO " + descriptor.name; break;
    case DescriptorKind::message_queue: what = full_or_empty(user) + "message queue " + descriptor.name; break;
    case DescriptorKind::terminal: what = "the terminal " + descriptor.name; break;
    case DescriptorKind::tcp: what = socket_of(descriptor, "TCP"); break;
    case DescriptorKind::udp: what = socket_of(descriptor, "UDP"); break;
    case DescriptorKind::unix_socket: what = socket_of(descriptor, "Unix"); break;
    case DescriptorKind::socket: what = "a socket"; break;
    case DescriptorKind::eventfd: what = "an eventfd"; break;
    case DescriptorKind::timerfd: what = "a timer"; break;
    case DescriptorKind::signalfd: what = "a signalfd"; break;
    case DescriptorKind::epoll: what = "an epoll set"; break;
    case DescriptorKind::pidfd:
      return fmt::format("a pidfd of {} (descriptor {})",
                         descriptor.peers.empty() ? "a process" : describe(descriptor.peers, user.pid),
                         descriptor.number);
    default: break;
  }
  if (what.empty()) return fmt::format("descriptor {}", descriptor.number);
  return fmt::format("{} (descriptor {}){}", what, descriptor.number, other_end(descriptor, user));
}

std::string describe(const std::vector<model::Peer>& peers, Pid self) {
  std::vector<std::string> items;
  std::set<Pid> seen;
  for (const model::Peer& peer : peers) {
    if (!seen.insert(peer.pid).second) continue;
    items.push_back(peer.pid == self ? fmt::format("this same process (descriptor {})", peer.descriptor.value_or(-1))
                                     : fmt::format("{} (process {})", peer.name, peer.pid));
  }
  return join_list(items);
}

}  // namespace poolstat::diagnose
