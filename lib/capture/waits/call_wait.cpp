#include "capture/waits/call_wait.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <climits>

#include "capture/arch/processor.hpp"
#include "capture/waits/futex_wait.hpp"
#include "capture/waits/timeouts.hpp"

namespace poolstat::capture {
namespace {

using model::Wait;
using model::WaitKind;

constexpr long futex_waitv = 449;  // It is the same on every processor, and older headers lack it.
constexpr std::size_t poll_set_limit = 1 << 20;

void add_descriptor(Wait& wait, int number) {
  if (++wait.descriptor_count <= described_descriptor_limit) wait.descriptors.push_back({.number = number});
}

Wait on_descriptor(WaitKind kind, int number) {
  Wait wait{.kind = kind, .timed = false};
  if (number >= 0) add_descriptor(wait, number);  // A core from arm64 may have lost the number.
  return wait;
}

Wait poll_set(const WaitSite& site) {
  const std::size_t count = std::min<std::size_t>(static_cast<unsigned>(site.argument(1)), poll_set_limit);
  Wait wait{.kind = count == 0 ? WaitKind::sleep : WaitKind::poll};
  for (const pollfd& entry : site.space.memory().read_array<pollfd>(site.argument(0), count)) {
    if (entry.fd >= 0) add_descriptor(wait, entry.fd);
  }
  return wait;
}

Wait select_set(const WaitSite& site) {
  const std::size_t count = std::min<std::size_t>(static_cast<unsigned>(site.argument(0)), poll_set_limit);
  std::vector<std::uint8_t> wanted((count + CHAR_BIT - 1) / CHAR_BIT);
  for (const std::size_t set : {1, 2, 3}) {
    const auto bits = site.space.memory().read_array<std::uint8_t>(site.argument(set), wanted.size());
    std::transform(bits.begin(), bits.end(), wanted.begin(), wanted.begin(), std::bit_or<>());
  }
  Wait wait;
  for (std::size_t number = 0; number < count; ++number) {
    if ((wanted[number / CHAR_BIT] >> number % CHAR_BIT & 1) != 0) add_descriptor(wait, static_cast<int>(number));
  }
  wait.kind = wait.descriptors.empty() ? WaitKind::sleep : WaitKind::poll;
  return wait;
}

Wait epoll_set(const WaitSite& site) { return on_descriptor(WaitKind::poll, site.int_argument(0)); }

Wait opening(const WaitSite& site, std::size_t path) {
  return {
      .kind = WaitKind::open, .name = site.space.memory().read_string(site.argument(path), PATH_MAX), .timed = false};
}

// `wanted` is as the process knows the child; without it, any child will do.
Wait for_child(const WaitSite& site, std::optional<Pid> wanted) {
  Wait wait{.kind = WaitKind::child, .timed = false};
  if (site.proc == nullptr) return wait;
  for (const Pid pid : other_processes()) {
    const auto child = Proc::find(pid);
    if (!child || child->first_stat().parent != site.proc->pid()) continue;
    const std::string status = child->read(pid, "status");
    const auto ids = split(field(status, "NSpid"));
    const std::size_t depth = site.proc->namespace_depth();
    if (wanted && (ids.size() <= depth || parse_number<Pid>(ids[depth]) != wanted)) continue;
    wait.children.push_back({.pid = pid, .name = child->first_stat().name});
  }
  return wait;
}

// After any stop, a timed futex wait, a sleep or a poll shows as restart_syscall, with its first arguments intact.
long restarted_call(const WaitSite& site) {
  for (const model::Frame& frame : site.stack.frames) {
    if (frame.module != site.stack.frames.front().module || frame.signal_trampoline) break;
    // musl, and glibc before 2.31, sleep in nanosleep. Its first argument is a pointer, where the other call has a
    // clock.
    const auto is_sleep = [](const std::string& name) { return name == "clock_nanosleep" || name == "nanosleep"; };
    if (is_sleep(frame.function) || is_sleep(frame.entered_as))
      return site.space.mapping_at(site.argument(0)) != nullptr ? SYS_nanosleep : SYS_clock_nanosleep;
#ifdef SYS_poll
    if (frame.function == "poll") return SYS_poll;
#endif
  }
  return has_futex_arguments(site) ? SYS_futex : SYS_restart_syscall;
}

// Without the flag for an extended argument, a request in the ring may still set a time limit, unseen.
Wait for_completions(const WaitSite& site) {
  constexpr std::uint64_t extended = 1 << 3, absolute = 1 << 5, registered = 1 << 6;  // IORING_ENTER_*
  struct ExtendedArgument {
    std::uint64_t signal_mask, sizes;
    Address timespec;
  };
  Wait wait;
  const std::uint64_t flags = site.argument(3);
  if ((flags & (extended | registered)) != extended) return wait;
  const Address timespec =
      site.space.memory().read<ExtendedArgument>(site.argument(4)).value_or(ExtendedArgument{}).timespec;
  if (timespec != 0) wait.timed = true;
  // A deadline is by the ring's own clock, which cannot be read.
  if (timespec != 0 && (flags & absolute) == 0) set_timespec(wait, site, timespec);
  return wait;
}

Wait decode_timed(long number, const WaitSite& site) {
  Wait wait;
  switch (number) {
    case SYS_nanosleep: set_timespec(wait = {.kind = WaitKind::sleep}, site, site.argument(0)); break;
    case SYS_clock_nanosleep:
      wait.kind = WaitKind::sleep;
      if ((site.int_argument(1) & TIMER_ABSTIME) != 0) {
        set_deadline(wait, site, site.argument(2), site.int_argument(0));
      } else {
        set_timespec(wait, site, site.argument(2));
      }
      break;
    case SYS_rt_sigtimedwait: set_timespec(wait = {.kind = WaitKind::signal}, site, site.argument(2)); break;
    case SYS_semtimedop: set_timespec(wait = {.kind = WaitKind::semaphore}, site, site.argument(3)); break;
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
      wait = on_descriptor(number == SYS_mq_timedsend ? WaitKind::write : WaitKind::read, site.int_argument(0));
      set_deadline(wait, site, site.argument(4), CLOCK_REALTIME);
      break;
    case SYS_ppoll: set_timespec(wait = poll_set(site), site, site.argument(2)); break;
    case SYS_pselect6: set_timespec(wait = select_set(site), site, site.argument(4)); break;
#ifdef SYS_poll  // Newer processors, such as arm64, have only the successors of these calls.
    case SYS_poll: set_milliseconds(wait = poll_set(site), site.int_argument(2)); break;
    case SYS_select: set_timeval(wait = select_set(site), site, site.argument(4)); break;
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait: set_milliseconds(wait = epoll_set(site), site.int_argument(3)); break;
    case SYS_epoll_pwait2: set_timespec(wait = epoll_set(site), site, site.argument(3)); break;
    case SYS_io_uring_enter: return for_completions(site);
    case futex_waitv:
      set_deadline(wait = {.kind = WaitKind::futex}, site, site.argument(3), site.int_argument(4));
      break;
    default: break;
  }
  return wait;
}

Wait decode_call(long number, const WaitSite& site) {
  const int first = site.int_argument(0);
  const int second = site.int_argument(1);
  switch (number) {
    case SYS_futex: return decode_futex_wait(site);
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg: return on_descriptor(WaitKind::read, first);
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile: return on_descriptor(WaitKind::write, first);
    case SYS_accept:
    case SYS_accept4: return on_descriptor(WaitKind::accept, first);
    case SYS_connect: return on_descriptor(WaitKind::connect, first);
    case SYS_flock: return on_descriptor(WaitKind::file_lock, first);
    case SYS_fcntl:
      return second == F_SETLKW || second == F_OFD_SETLKW ? on_descriptor(WaitKind::file_lock, first) : Wait{};
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_syncfs:
    case SYS_sync_file_range: return on_descriptor(WaitKind::file_sync, first);
    case SYS_sync:
    case SYS_msync: return {.kind = WaitKind::file_sync, .timed = false};
    case SYS_openat:
    case SYS_openat2: return opening(site, 1);
    case SYS_wait4: return for_child(site, first > 0 ? std::optional(first) : std::nullopt);
    case SYS_waitid: return for_child(site, first == P_PID ? std::optional(second) : std::nullopt);
#ifdef SYS_poll
    case SYS_open: return opening(site, 0);
    case SYS_pause: return decode_pause(site);
#endif
    case SYS_rt_sigsuspend: return {.kind = WaitKind::signal, .timed = false};
    case SYS_msgsnd: return {.kind = WaitKind::write, .timed = false};
    case SYS_msgrcv: return {.kind = WaitKind::read, .timed = false};
    case SYS_semop: return {.kind = WaitKind::semaphore, .timed = false};
    default: return decode_timed(number, site);
  }
}

}  // namespace

Wait decode_wait(const WaitSite& site) {
  if (site.call.number < 0) return {};
#ifndef SYS_pause  // The C library makes do with a poll of nothing.
  if (site.call.number == SYS_ppoll && site.int_argument(1) == 0 && site.argument(2) == 0) return decode_pause(site);
#endif
  const long number = site.call.number == SYS_restart_syscall ? restarted_call(site) : site.call.number;
  Wait wait = decode_call(number, site);
  wait.call = number == futex_waitv ? "futex_waitv" : processor::system_call_name(number);
  return wait;
}

}  // namespace poolstat::capture
