#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

unsigned work(void);

static void report(void) { printf("%u\n", work() + work()); }
__attribute__((constructor(101))) static void first(void) { report(); }
__attribute__((destructor)) static void late(void) { report(); }
__attribute__((destructor(101))) static void last(void) { report(); }

int main(int count, char **words) {
  atexit(report);
  if (count > 1)
    dlclose(dlopen(words[1], RTLD_NOW));
  usleep(200000);
}
