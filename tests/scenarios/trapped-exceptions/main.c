#define _GNU_SOURCE
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

enum { N = 1 << 21 };
double above[N], below[N], quotient[N];
static sigjmp_buf trapped;

__attribute__((noinline)) void divide(int n) {
  for (int i = 0; i < n; i++)
    quotient[i] = above[i] / below[i] / 3 / 7;
}

static void leave(int number, siginfo_t *about, void *context) {
  (void)number, (void)context;
  siglongjmp(trapped, about->si_code);
}

int main(void) {
  for (int i = 0; i < N; i++)
    above[i] = i != N / 2 + 64, below[i] = i != N / 2 - 64 && i != N / 2 + 64;
  for (int round = 0; round < 4; round++)
    divide(N);
  sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = leave, .sa_flags = SA_SIGINFO}, NULL);
  feclearexcept(FE_ALL_EXCEPT);
  switch (sigsetjmp(trapped, 1)) {
  case 0:
    feenableexcept(FE_DIVBYZERO | FE_INVALID);
    divide(N);
    return puts("no trap") < 0;
  case FPE_FLTDIV:
    return puts("a division by zero") < 0;
  default:
    return puts("another exception") < 0;
  }
}
