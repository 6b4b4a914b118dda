// The samples invite any process to trace them, which real programs do not. Preloaded, this drops the invitation.
#include <linux/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int prctl(int option, unsigned long first, unsigned long second, unsigned long third, unsigned long fourth) {
  if (option == PR_SET_PTRACER && first == PR_SET_PTRACER_ANY) return 0;
  return (int)syscall(SYS_prctl, option, first, second, third, fourth);
}
