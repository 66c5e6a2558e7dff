#include <errno.h>
#include <fenv.h>
#include <omp.h>
#include <stdio.h>
#include <sys/stat.h>

unsigned work(void);

static int seed;
#pragma omp threadprivate(seed)

int main(void) {
  struct stat tasks;
  int lost = 0;
#pragma omp parallel
  {
    seed = omp_get_thread_num();
    fesetround(seed ? FE_UPWARD : FE_TONEAREST);
  }
  printf("%u\n", work() + work());
  stat("/proc/self/task", &tasks);
#pragma omp parallel reduction(+ : lost)
  lost += seed != omp_get_thread_num() || (fegetround() == FE_UPWARD) != (seed > 0);
  printf("%d threads, of which %d lost their state\n", (int)tasks.st_nlink - 2, lost);
}
