#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

unsigned work(void);

static int is_alone_within(int tenths_of_a_second) {
  struct stat tasks;
  while (!stat("/proc/self/task", &tasks) && tasks.st_nlink > 3 && tenths_of_a_second--)
    usleep(100000);
  return tasks.st_nlink == 3;
}

int main(void) {
  int status;
  unsigned sum = work() + work();
  if (!fork())
    _exit(work() + work() != sum);
  wait(&status);
  sum += work() + work();
  printf("%u; the child gave %d; alone again: %d\n", sum, status, is_alone_within(50));
}
