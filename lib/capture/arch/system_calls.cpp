#include <sys/syscall.h>

#include <map>

#include "capture/arch/processor.hpp"

namespace poolstat::capture::processor {

bool is_transfer(long number) {
  return number == SYS_write || number == SYS_writev || number == SYS_sendto || number == SYS_sendmsg;
}

std::string system_call_name(long number) {
  // Only the system calls in which a thread can sleep for a long time.
#define POOLSTAT_CALL(call) {SYS_##call, #call}
  // clang-format off
  static const std::map<long, std::string_view> names = {
    POOLSTAT_CALL(read), POOLSTAT_CALL(write), POOLSTAT_CALL(close), POOLSTAT_CALL(mmap), POOLSTAT_CALL(munmap),
    POOLSTAT_CALL(ioctl), POOLSTAT_CALL(pread64), POOLSTAT_CALL(pwrite64), POOLSTAT_CALL(readv), POOLSTAT_CALL(writev),
    POOLSTAT_CALL(sched_yield), POOLSTAT_CALL(msync), POOLSTAT_CALL(nanosleep), POOLSTAT_CALL(sendfile),
    POOLSTAT_CALL(connect), POOLSTAT_CALL(accept), POOLSTAT_CALL(sendto), POOLSTAT_CALL(recvfrom),
    POOLSTAT_CALL(sendmsg), POOLSTAT_CALL(recvmsg), POOLSTAT_CALL(clone), POOLSTAT_CALL(execve), POOLSTAT_CALL(exit),
    POOLSTAT_CALL(wait4), POOLSTAT_CALL(kill), POOLSTAT_CALL(semop), POOLSTAT_CALL(msgsnd), POOLSTAT_CALL(msgrcv),
    POOLSTAT_CALL(fcntl), POOLSTAT_CALL(flock), POOLSTAT_CALL(fsync), POOLSTAT_CALL(fdatasync),
    POOLSTAT_CALL(rt_sigtimedwait), POOLSTAT_CALL(rt_sigsuspend), POOLSTAT_CALL(sync), POOLSTAT_CALL(futex),
    POOLSTAT_CALL(io_getevents), POOLSTAT_CALL(getdents64), POOLSTAT_CALL(restart_syscall), POOLSTAT_CALL(semtimedop),
    POOLSTAT_CALL(clock_nanosleep), POOLSTAT_CALL(exit_group), POOLSTAT_CALL(tgkill), POOLSTAT_CALL(mq_timedsend),
    POOLSTAT_CALL(mq_timedreceive), POOLSTAT_CALL(waitid), POOLSTAT_CALL(openat), POOLSTAT_CALL(newfstatat),
    POOLSTAT_CALL(pselect6), POOLSTAT_CALL(ppoll), POOLSTAT_CALL(splice), POOLSTAT_CALL(sync_file_range),
    POOLSTAT_CALL(epoll_pwait), POOLSTAT_CALL(accept4), POOLSTAT_CALL(preadv), POOLSTAT_CALL(pwritev),
    POOLSTAT_CALL(recvmmsg), POOLSTAT_CALL(syncfs), POOLSTAT_CALL(sendmmsg), POOLSTAT_CALL(getrandom),
    POOLSTAT_CALL(preadv2), POOLSTAT_CALL(pwritev2), POOLSTAT_CALL(statx), POOLSTAT_CALL(io_uring_enter),
    POOLSTAT_CALL(clone3), POOLSTAT_CALL(openat2), POOLSTAT_CALL(epoll_pwait2),
#ifdef SYS_poll  // Newer processors, such as arm64, have only the successors of these calls.
    POOLSTAT_CALL(open), POOLSTAT_CALL(stat), POOLSTAT_CALL(poll), POOLSTAT_CALL(select), POOLSTAT_CALL(pause),
    POOLSTAT_CALL(fork), POOLSTAT_CALL(vfork), POOLSTAT_CALL(rename), POOLSTAT_CALL(unlink), POOLSTAT_CALL(epoll_wait),
#endif
  };
  // clang-format on
#undef POOLSTAT_CALL
  const auto found = names.find(number);
  return found != names.end() ? std::string(found->second) : "syscall " + std::to_string(number);
}

}  // namespace poolstat::capture::processor
