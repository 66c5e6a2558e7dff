/* The user's own directives keep their meaning, and the nests inside them gain vectors. */
#include "harness.h"

static double a[MAX][MAX], b[MAX][MAX], c[MAX][MAX];

KERNEL product(int n) {
  int i, j, k;
#pragma omp parallel for private(j, k) default(none) shared(a, b, c, n)
  for (i = 0; i < n; i++) // left: omp parallel for
    for (j = 0; j < n; j++) // fast: vectorize
      for (k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

KERNEL collapsed(int n) {
  long count = 0;
#pragma omp parallel for collapse(2) reduction(+ : count)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 3; j++) // left: collapse
      for (int k = 0; k < n; k++) // fast: vectorize
        count += a[i][k] > b[j][k];
  printf("%ld\n", count);
}

KERNEL with_an_atomic(int n) {
  int total = 0;
#pragma omp parallel num_threads(3)
  for (int i = 0; i < n; i++) { // left: omp atomic
#pragma omp atomic
    total += i;
  }
  printf("%d\n", total);
}

KERNEL one_row(int n, double *row) {
  for (int j = 0; j < n; j++) // fast: parallel
    row[j] = row[j] * 0.5 + j;
}

KERNEL orphaned(int n) {
#pragma omp for schedule(dynamic)
  for (int i = 1; i < n - 1; i++) // left: omp for
    for (int j = 1; j < n - 1; j++) // fast: vectorize
      c[i][j] += a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1];
}

KERNEL product_in_a_callee(int n, int first, int end) {
  for (int i = first; i < end; i++) // fast: tile|strip vectorize
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

int main(void) {
  FILL(double, a);
  FILL(double, b);
  EACH_SIZE(n) {
    product(n), collapsed(n), with_an_atomic(n);
#pragma omp parallel for
    for (int i = 0; i < n; i++)
      one_row(n, c[i]);
#pragma omp parallel
    {
      orphaned(n);
#pragma omp for
      for (int half = 0; half < 2; half++)
        product_in_a_callee(n, half * n / 2, (half + 1) * n / 2);
    }
    SHOW(c, n);
  }
}
