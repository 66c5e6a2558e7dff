#define _GNU_SOURCE
#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

unsigned work(void);

int main(void) {
  cpu_set_t cores;
  int strays = 0;
  unsigned sum = work() + work();
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  sched_setaffinity(0, sizeof cores, &cores);
  sum += work();
  usleep(5000);
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));)
    strays += atoi(task->d_name) && !sched_getaffinity(atoi(task->d_name), sizeof cores, &cores) && CPU_COUNT(&cores) > 1;
  printf("%u; threads on other cores: %d\n", sum, strays);
}
