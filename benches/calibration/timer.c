/* Prints the seconds that one call of the nest takes at each size on the command line. `T` is the type of its data. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void nest(int n, int few, T *x, const T *y, T *z, const int *at);

enum { elements = 1 << 22, batches = 5, windows = 16 };
/* The gaps keep equal subscripts out of one set of the cache. */
static _Alignas(64) T x[elements + 352], y[elements + 608], z[elements + 864];
static int at[elements];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The input changes from call to call, or the processor would learn its branches. */
static double seconds_of(long calls, int n) {
  const double began = now();
  for (long call = 0; call < calls; call++)
    nest(n, 9, x, y + call % windows * 2048, z, at);
  return now() - began;
}

int main(int count, char **words) {
  unsigned long state = 1;
  for (int i = 0; i < elements; i++) {
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    x[i] = 1, y[i] = (T)(1 + (state >> 61)), z[i] = (T)(1 + (state >> 58 & 7));
  }
  for (int word = 1; word < count; word++) {
    const int n = atoi(words[word]);
    long calls = 1;
    double best = 1e9;
    for (int i = 0; i < n; i++)
      at[i] = (int)(i * 37L % n);
    while (seconds_of(calls, n) < 0.002)
      calls *= 2;
    for (int batch = 0; batch < batches; batch++) {
      const double seconds = seconds_of(calls, n);
      best = seconds < best ? seconds : best;
    }
    printf("%g\n", best / (double)calls);
  }
}
