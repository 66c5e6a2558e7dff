#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

unsigned work(void);

static volatile unsigned sum;

static void *run(void *unused) {
  cpu_set_t core;
  pthread_cancel(pthread_self());
  sum += work() + work();
  CPU_ZERO(&core);
  CPU_SET(sched_getcpu(), &core);
  sched_setaffinity(0, sizeof core, &core);
  sum += work();
  pthread_testcancel();
  return unused;
}

int main(void) {
  pthread_t thread;
  void *result;
  pthread_create(&thread, NULL, run, NULL);
  pthread_join(thread, &result);
  printf("%u, and then cancelled: %d\n", sum + work(), result == PTHREAD_CANCELED);
  pthread_exit(NULL);
}
