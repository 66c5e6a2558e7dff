/* One nest for each step that the planner takes. */
#include "harness.h"

static double a[MAX][MAX], b[MAX][MAX], c[MAX][MAX], x[MAX], y[MAX], z[MAX];

KERNEL by_columns(int n) {
  for (int j = 0; j < n; j++) // fast: interchange parallel vectorize
    for (int i = 0; i < n; i++)
      a[i][j] = b[i][j] * 0.5 + i;
}

KERNEL transpose(int n) {
  for (int i = 0; i < n; i++) // fast: tile parallel
    for (int j = 0; j < n; j++)
      c[i][j] = a[j][i] + 1;
}

KERNEL downward(int n) {
  for (int i = n - 1; i >= 0; i--) // fast: reverse vectorize
    x[i] = y[i] * 0.25 - z[i];
}

KERNEL sums_of_columns(int n) {
  for (int i = 0; i < n; i++) // fast: strip share vectorize jam
    for (int j = 0; j < n; j++)
      y[j] += a[i][j] * x[i] * 0.01;
}

KERNEL sums_of_rows(int n) {
  for (int i = 0; i < n; i++) { // fast: parallel jam
    double sum = 0;
    for (int j = 0; j <= i; j++)
      sum += a[i][j];
    z[i] = sum / 100;
  }
}

KERNEL beside_a_recurrence(int n) {
  for (int i = 1; i < n; i++) { // fast: distribute vectorize
    x[i] = x[i - 1] * 0.5;
    y[i] = x[i] / (z[i] * z[i] + 1) + (z[i] - 2) / (z[i] * z[i] + 3);
  }
}

KERNEL one_behind(int n) {
  for (int i = 2; i < n; i++) { // fast: shift peel vectorize parallel
    x[i] = z[i] * 0.5 + 1;
    y[i] = x[i - 2] * 3;
  }
}

KERNEL two_sweeps(int n) {
  for (int i = 0; i < n; i++) // fast: fuse parallel vectorize
    for (int j = 0; j < n; j++)
      a[i][j] = b[i][j] + 2;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      c[i][j] = a[i][j] * b[i][j];
}

KERNEL wavefront(int n) {
  for (int i = 1; i < n; i++) // fast: tile pipeline skew vectorize|jam
    for (int j = 1; j < n; j++)
      c[i][j] = (c[i - 1][j] + c[i][j - 1]) * 0.49;
}

KERNEL around_a_pivot(int n) {
  for (int k = 0; k < n; k++) // fast: split parallel vectorize
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        a[i][j] = a[i][j] < a[i][k] + a[k][j] + 20 ? a[i][j] : a[i][k] + a[k][j] + 20;
}

int main(void) {
  void (*const kernels[])(int) = {by_columns, transpose, downward, sums_of_columns, sums_of_rows,
                                  beside_a_recurrence, one_behind, two_sweeps, wavefront, around_a_pivot};
  FILL(double, b);
  FILL(double, y);
  EACH_SIZE(n) {
    for (size_t kernel = 0; kernel < COUNT(kernels); kernel++) {
      kernels[kernel](n);
      SHOW(a, n), SHOW(c, n), SHOW(x, n), SHOW(y, n), SHOW(z, n);
    }
  }
}
