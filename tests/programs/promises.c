/* `ivdep` and `omp simd` promise lanes, and no more. */
#include "harness.h"

static double x[MAX], y[MAX], z[2 * MAX];
static int from[MAX], to[MAX];

KERNEL moves(int n) {
#pragma GCC ivdep
  for (int i = 0; i < n; i++) // fast: vectorize
    z[to[i]] = sqrt(fabs(z[from[i]] * x[i])) / (y[i] * y[i] + 1);
}

KERNEL moves_in_simd(int n) {
  if (n > 1)
#pragma omp simd
    for (int i = 0; i < n; i++) // fast: vectorize
      z[to[i]] = sqrt(fabs(z[from[i]] * x[i])) / (y[i] * y[i] + 1);
  else
    z[0]++;
}

KERNEL without_a_promise(int n) {
  for (int i = 0; i < n; i++) // left: depends on data
    z[to[i]] = sqrt(fabs(z[from[i]] * x[i])) / (y[i] * y[i] + 1);
}

KERNEL with_clauses(int n) {
#pragma omp simd safelen(4)
  for (int i = 4; i < n; i++) // left: safelen
    x[i] = x[i - 4] * 0.5;
}

int main(void) {
  FILL(double, x);
  FILL(double, y);
  FILL(double, z);
  /* Each element is read long before it is overwritten, which lanes keep and threads would not. */
  for (int i = 0; i < MAX; i++)
    to[i] = i, from[i] = i + 40;
  EACH_SIZE(n) {
    moves(n), moves_in_simd(n), without_a_promise(n), with_clauses(n);
    SHOW(x, n), SHOW(z, n);
  }
}
