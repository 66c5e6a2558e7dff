#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

unsigned work(void);
long product(void);
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);

static volatile sig_atomic_t is_in_handler, allocations;
static volatile long result;

void *malloc(size_t bytes) { return allocations += is_in_handler, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return allocations += is_in_handler, __libc_calloc(count, bytes); }

static void compute(int number) {
  is_in_handler = 1;
  result = number + (long)(work() + work()) + product();
  is_in_handler = 0;
}

int main(void) {
  signal(SIGUSR1, compute);
  raise(SIGUSR1);
  printf("%ld, after %d allocations\n", result, allocations);
}
