// A program for another C library. It joins a thread that wants its lock or, with an argument, reads its own pipe.
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void* take_lock(void* nothing) {
  pthread_mutex_lock(&lock);
  return nothing;
}

int main(int count, char** words) {
  int ends[2];
  pthread_t thread;
  alarm(600);
  if (write(STDOUT_FILENO, "ready\n", 6) < 0) return 2;
  if (count > 1) return pipe(ends) != 0 || read(ends[0], words[1], 1) < 0;
  pthread_mutex_lock(&lock);
  return pthread_create(&thread, NULL, take_lock, NULL) != 0 || pthread_join(thread, NULL) != 0;
}
