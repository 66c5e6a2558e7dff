#include <pthread.h>
#include <stdio.h>

enum { N = 100000 };
int chosen[N], in[N], out[N], bias, factor;
volatile int none;

static void *change(void *nothing) {
  bias = factor = 1;
  return nothing;
}

__attribute__((noinline)) static void update(int n, int rest) {
  for (int i = 0; i < n; i++)
    out[i] = chosen[i] ? bias : in[i] / 3;
  fflush(stdout);
  for (int i = 0; i < rest; i++)
    out[i] += in[i] / 5 * factor;
  fflush(stdout);
  for (int i = 0; i < n; i++)
    out[i] += in[i] / 7;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, change, NULL);
  update(N, none);
  pthread_join(other, NULL);
  printf("%d\n", out[9]);
}
