/* Nests whose fast versions come near bugs in gcc 12. */
#include "harness.h"

static double grid[MAX * MAX], limits[MAX], levels[MAX];
static long double wide[MAX * MAX], source[MAX * MAX], row[MAX], bias[MAX];

/* Under SSE2, merging the two masks of 64-bit lanes crashes it. */
__attribute__((noinline)) void nested_choice(int n, int pitch, double *a, double *x) {
  for (int i = 2; i < n; i++) // fast: vectorize
    for (int j = i + 1; j < 5; j++)
      if ((a[i * pitch + j] > 0 ? a[i * pitch + j] : x[i]) > 0)
        a[i * pitch + j] = (a[i * pitch + i] + a[i * pitch + j]) * 0.5;
}

/* It finds y[m - j] as an offset from null, and then drops the call of the task. */
__attribute__((noinline)) void mirrored(int n, int m, int pitch, long double *a, long double *b, long double *x, long double *y) {
  for (int i = 2; i < n; i++) { // fast: parallel
    for (int j = 2; j < m; j++)
      y[j] = (b[i * pitch + j] + x[j]) * 0.5;
    for (int j = 1; j < m; j++)
      a[i * pitch + j] = y[j] - y[m - j];
  }
}

static double lesser(double left, double right) {
  if (left > right)
    return right;
  return left / 2;
}

/* It takes a vector for unset if the lanes that a mask leaves out are. */
__attribute__((noinline)) void masked_temporaries(int n, double *a, double *x, double *y) {
  for (int i = 2; i < n - 1; i++) // fast: vectorize
    if (x[i] > 0)
      for (int j = 2; j < n; j += 2) {
        if ((a[i * MAX + j] + lesser((x[i + 1] + (i & 7)) * 0.5, y[i])) * 0.5 > x[i - 1])
          x[i] = x[i - 1];
        else
          x[i] = (a[i * MAX + j] + lesser((x[i + 1] + (i & 7)) * 0.5, y[i])) * 0.5;
      }
}

int main(void) {
  FILL(double, grid);
  FILL(double, limits);
  FILL(long double, source);
  FILL(long double, bias);
  EACH_SIZE(n) {
    nested_choice(n, n + 5, grid, limits), SHOW(grid, n);
    FILL(double, levels);
    masked_temporaries(n, grid, levels, limits), SHOW(levels, n);
    mirrored(n, n, n + 1, wide, source, bias, row), printf("%La\n", wide[n / 2 * (n + 1) + n / 3]);
  }
}
