#include <stdio.h>
#include <sys/resource.h>

long product(void);

int main(void) {
  puts("limiting");
  setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
  printf("%ld\n", product());
}
