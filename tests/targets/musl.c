// A program for musl. Its argument picks how it hangs, and with none it has a thread in each kind of wait.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, recursive;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, being_read = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never_signalled = PTHREAD_COND_INITIALIZER;
static sem_t never_posted, started;
static FILE* stream;
static int jobs[2];
static pthread_t first;

static OWN_FRAME void* read_jobs(void* name) {
  char job = 0;
  _exit((int)read(jobs[0], &job, 1) + (name != NULL));
}

static OWN_FRAME void on_signal(int number) { _exit(number + sem_wait(&never_posted)); }

static OWN_FRAME void* wait_as_named(void* name) {
  pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
  pthread_setname_np(pthread_self(), name);
  sem_post(&started);
  if (strcmp(name, "mutex") == 0) pthread_mutex_lock(&plain);
  if (strcmp(name, "recursive") == 0) pthread_mutex_lock(&recursive);
  if (strcmp(name, "join") == 0) pthread_join(first, NULL);
  if (strcmp(name, "reader") == 0) pthread_rwlock_rdlock(&written);
  if (strcmp(name, "writer") == 0) pthread_rwlock_wrlock(&being_read);
  if (strcmp(name, "stdio") == 0) fprintf(stream, "%s\n", (char*)name);
  if (strcmp(name, "semaphore") == 0) sem_wait(&never_posted);
  if (strcmp(name, "condition") == 0 && pthread_mutex_lock(&own) == 0) pthread_cond_wait(&never_signalled, &own);
  if (strcmp(name, "handler") == 0) raise(SIGUSR1);
  _exit(3);
}

static pthread_t start(const char* name) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, wait_as_named, (void*)name) != 0 || sem_wait(&started) != 0) _exit(2);
  return thread;
}

static void say_ready(void) {
  if (write(STDOUT_FILENO, "ready\n", 6) < 0) _exit(2);
}

static OWN_FRAME void join_first(void) {
  say_ready();
  _exit(pthread_join(first, NULL));
}

int main(int count, char** words) {
  pthread_mutexattr_t attributes;
  alarm(600);
  signal(SIGUSR1, on_signal);
  stream = fopen("/dev/null", "w");
  if (stream == NULL || pipe(jobs) != 0 || sem_init(&started, 0, 0) != 0 || sem_init(&never_posted, 0, 0) != 0) return 2;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&recursive, &attributes);
  pthread_mutex_lock(&plain);
  pthread_mutex_lock(&recursive);
  pthread_rwlock_wrlock(&written);
  pthread_rwlock_rdlock(&being_read);
  flockfile(stream);

  if (count == 1) {
    const char* others[] = {"recursive", "join", "reader", "writer", "stdio", "semaphore", "condition", "handler"};
    first = start("mutex");
    for (size_t i = 0; i < sizeof others / sizeof *others; ++i) start(others[i]);
    say_ready();
    pause();
  } else if (strcmp(words[1], "pipe") == 0) {
    if (pthread_create(&first, NULL, read_jobs, NULL) == 0) join_first();
  } else {
    first = start(words[1]);
  }
  return atexit(join_first);
}
