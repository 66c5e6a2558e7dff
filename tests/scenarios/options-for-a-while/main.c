#include <limits.h>
#include <stdio.h>

enum { N = 1 << 16 };
static int level[N], grows[N];

#pragma GCC push_options
#pragma GCC optimize("wrapv")
#pragma GCC target("avx")
static int can_grow(int x) { return x + 1 > x; }
static void check(int n) {
  for (int i = 0; i < n; i++)
    grows[i] = can_grow(level[i]);
}
#pragma GCC pop_options

int main(void) {
  for (int i = 0; i < N; i++)
    level[i] = INT_MAX - i % 3;
  check(N);
  printf("%d %d\n", grows[3], grows[4]);
}
