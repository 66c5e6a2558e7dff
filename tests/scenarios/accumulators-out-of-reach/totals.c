#include <math.h>

void count(int n, int from, int *a, long *total) {
  for (int i = 0; i < n; i++) {
    a[i] += 3;
    if (i >= from)
      *total += a[i];
  }
}

void lower(int n, int m, int *a, int *least) {
  for (int i = 0; i < n; i++) {
    a[i] ^= 1;
    for (int j = 0; j < m; j++)
      if (a[i] - j < *least)
        *least = a[i] - j;
  }
}

void widen(int n, const float *x, float *bound, float *top) {
  for (int i = 0; i < n; i++)
    if (fabsf(x[i]) > *bound)
      *bound = fabsf(x[i]);
  for (int i = 0; i < n; i++)
    if (x[i] > *top)
      *top = x[i];
}
