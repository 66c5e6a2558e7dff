/* Pointers that move, tables of rows, and buffers that change places. */
#include "harness.h"

static double a[MAX * MAX], b[MAX * MAX], *rows[MAX], *other[MAX], **planes[4];

KERNEL advancing(int n, double *out, const double *in) {
  while (n--) // fast: vectorize
    *out++ = *in++ * 0.5 + 1;
  printf("%td\n", out - a);
}

KERNEL up_to_the_end(double *first, double *end) {
  for (double *p = first; p != end; ++p) // fast: vectorize
    *p = *p * 0.5 - 1;
}

KERNEL through_two_loops(int m, int n, double *out, const double *in, int pitch) {
  int k = 0;
  for (int i = 0; i < m; i++, in += pitch) // fast: parallel vectorize
    for (int j = 0; j < n; j++)
      out[k++] = in[j] + i;
  printf("%d\n", k);
}

KERNEL in_pairs(int n, double *out) {
  int i = 0, k = 0;
  while (i < n) { // fast: parallel
    out[k] = b[i] / 3, out[k + 1] = -b[i];
    k += 2, ++i;
  }
  printf("%d %d\n", i, k);
}

KERNEL counting_down(size_t n, double *p) {
  for (size_t i = n; i-- > 0;) // fast: vectorize
    p[i] += b[i];
}

KERNEL swapped(int steps, int n, double *now, double *next) {
  for (int t = 0; t < steps; t++) { // fast: tile
    for (int i = 1; i < n - 1; i++) {
      const double *row = now + i * n;
      for (int j = 1; j < n - 1; j++)
        next[i * n + j] = (row[j - n] + row[j + n] + row[j - 1]) / 3;
    }
    double *was = now;
    now = next, next = was;
  }
}

KERNEL lower_triangle(int n, double **out, double **in) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    for (int j = 0; j <= i; j++)
      out[i][j] = out[i][j] * 0.5 + in[i][j];
}

KERNEL repeated_rows(int n, double **out) {
  for (int i = 0; i < n; i++) // original: a row of out
    for (int j = 0; j < n; j++)
      out[i][j] = out[i][j] * 0.5 + i;
}

KERNEL three_levels(int n, double ***cube) {
  for (int k = 0; k < 4; k++) // fast: vectorize
    for (int i = 0; i < n / 4; i++) {
      double *row = cube[k][i];
      for (int j = 0; j <= i; j++)
        row[j] += k;
    }
}

int main(void) {
  FILL(double, a);
  FILL(double, b);
  EACH_SIZE(n) {
    advancing(n, a, b), up_to_the_end(a + 3, a + 3 + n), SHOW(a, n);
    through_two_loops(n, n - 2, a, b, n + 1), SHOW(a, n);
    in_pairs(n, a), counting_down(n, a), SHOW(a, n);
    swapped(3, n, a, b), SHOW(a, n), SHOW(b, n);
    /* The rows of two triangles, packed together and in falling order. */
    double *free = a + COUNT(a);
    for (int i = 0; i < n; i++)
      other[i] = free -= i + 1, rows[i] = free -= i + 1;
    lower_triangle(n, rows, other), SHOW(a, n);
    for (int k = 0; k < 4; k++)
      planes[k] = rows + k * (n / 4);
    three_levels(n, planes), SHOW(a, n);
    for (int i = 0; i < n; i++)
      rows[i] = a + i / 2 * n;
    repeated_rows(n, rows), SHOW(a, n);
  }
}
