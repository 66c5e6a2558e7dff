#include <stdio.h>

enum { N = 1 << 21 };
static int a[N];
static float x[N];
static const long total = 5;
static const int least = -99;
static const float bounds[2] = {1, 2};

void count(int n, int from, int *a, long *total), lower(int n, int m, int *a, int *least);
void widen(int n, const float *x, float *bound, float *top);

int main(void) {
  for (int round = 0; round < 4; round++) {
    count(N, N, a, NULL), count(N, N, a, (long *)&total);
    lower(N, 0, a, NULL), lower(N, 9, a, (int *)&least);
    widen(N, x, (float *)bounds, (float *)bounds + 1);
  }
  printf("%d\n", a[N - 1]);
}
