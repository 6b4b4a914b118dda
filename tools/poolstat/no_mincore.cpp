// libunwind calls mincore once, to choose how it would check the addresses of its own process, which poolstat never
// unwinds. systemd's SystemCallFilter=@system-service kills a process for that call, so this one takes its place.
#include <sys/mman.h>

#include <cerrno>

extern "C" [[gnu::visibility("default")]] int mincore(void* /*start*/, size_t /*length*/,
                                                      unsigned char* /*pages*/) noexcept {
  errno = ENOSYS;
  return -1;
}
