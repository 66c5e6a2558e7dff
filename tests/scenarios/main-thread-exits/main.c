#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

unsigned work(void);

static _Thread_local unsigned result;

static void report(void) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  printf("%u, %d\n", result, sigismember(&blocked, SIGINT));
}

int main(void) {
  atexit(report);
  result = work() + work();
  pthread_exit(NULL);
}
