#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>

unsigned work(void);

int main(void) {
  cpu_set_t cores;
  unsigned sum = work() + work();
  sched_getaffinity(0, sizeof cores, &cores);
  printf("%u on %d cores\n", sum, CPU_COUNT(&cores));
}
