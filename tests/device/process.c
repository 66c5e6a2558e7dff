/* Uses the device in the way that its argument names, and prints the result. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 1024, STRIDE = 1200 };
static double x[N], y[N], wide[N * STRIDE];

/* Enough work to be weighed. */
__attribute__((noinline)) static void relax(int steps) {
  for (int i = 0; i < N; i++)
    for (int t = 0; t < steps; t++)
      y[i] = y[i] / 1.0001 + x[i] * t;
}

/* Few threads, for a buffer of several windows in which some elements are left alone. */
__attribute__((noinline)) static void far_apart(int n) {
  for (int i = 0; i < n; i++)
    if (x[i] != 7)
      wide[(long)STRIDE * i] += x[i];
}

static void once(void) {
  relax(1000);
  printf("%a %a\n", y[1], y[N - 1]);
}

static void on_signal(int number) { (void)number, once(); } /* NOLINT(bugprone-signal-handler): it is raised. */

static sigjmp_buf landing;

static void jump(int number) { siglongjmp(landing, number); } /* NOLINT(bugprone-signal-handler): the same. */

static void take_signal(void) {
  sigset_t set;
  int number = 0;
  sigemptyset(&set), sigaddset(&set, SIGUSR1), sigprocmask(SIG_BLOCK, &set, 0);
  kill(getpid(), SIGUSR1), usleep(10000), sigwait(&set, &number);
  printf("%d\n", number);
}

int main(int count, char **words) {
  const char *way = words[count - 1];
  for (volatile int i = 0; i < N; i++)
    x[i] = i, wide[(long)STRIDE * i] = 1.0 / (i + 1);
  if (!strcmp(way, "exit") && atexit(once))
    return 1;
  if (!strcmp(way, "jump") && !sigsetjmp(landing, 1))
    signal(SIGUSR1, jump), once(), exit(0);
  once();
  for (int nth = 0; nth < strtol(way, 0, 10); nth++)
    once();
  if (!strcmp(way, "sigwait"))
    take_signal();
  if (!strcmp(way, "handler") && (signal(SIGUSR1, on_signal) == SIG_ERR || raise(SIGUSR1)))
    return 1;
  if (!strcmp(way, "windows"))
    far_apart(N - count);
  for (volatile int i = 0; i < N; i++)
    printf("%a\n", wide[(long)STRIDE * i]);
  return 0;
}
