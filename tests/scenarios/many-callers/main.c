#include <limits.h>
#include <pthread.h>
#include <stdio.h>

enum { CALLERS = 8, N = 200 };
static double a[CALLERS][N][N], b[CALLERS][N][N];
static long results[CALLERS];
_Thread_local char ballast[BALLAST];

__attribute__((noinline)) static long square(int n, double (*from)[N], double (*to)[N]) {
  long positive = 0, odd = 0, great = 0, place = 0;
  double least = 1e300;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += from[i][k] * from[k][j];
      to[i][j] = sum;
    }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      positive += to[i][j] > 0, odd += (long)to[i][j] & 1, great += to[i][j] > 999;
      if (to[i][j] < least)
        least = to[i][j], place = i * N + j;
    }
  return positive + odd + great + place;
}

static void *run(void *result) {
  long own = (long *)result - results;
  for (int i = 0; i < N * N; i++)
    a[own][i / N][i % N] = (double)((i * 7L + own) % 13 - 5);
  for (int round = 0; round < 10; round++)
    results[own] += square(N, a[own], b[own]) + ballast[0];
  return NULL;
}

int main(void) {
  pthread_t threads[CALLERS];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN + BALLAST / 4096 * 4096 + (BALLAST > 1) * 8192);
  for (int nth = 0; nth < CALLERS; nth++)
    if (pthread_create(&threads[nth], &attributes, run, &results[nth]))
      return 1;
  for (int nth = 0; nth < CALLERS; nth++)
    pthread_join(threads[nth], NULL), printf("%ld\n", results[nth]);
}
