/* Flat arrays, whose dimensions are recovered. */
#include "harness.h"

static double a[MAX * MAX], b[MAX * MAX];
#define AT(i, j, k, l) ((((i) * n2 + (j)) * n3 + (k)) * n4 + (l))

KERNEL leading_dimension(int m, int n, int ld, double *out, const double *in) {
  for (int i = 0; i < m; i++) // fast: interchange parallel vectorize
    for (int j = 0; j < n; j++)
      out[i + j * ld] += in[i + j * m] * 0.5;
}

KERNEL short_pitch(int m, int n, int ld, double *out) {
  for (int i = 0; i < m; i++) // original: stays within a row
    for (int j = 0; j < n; j++)
      out[i * ld + j] = out[i * ld + j] * 0.5 + i;
}

KERNEL four_dimensions(size_t n1, size_t n2, size_t n3, size_t n4) {
  for (size_t i = 0; i < n1; i++) // fast: parallel vectorize
    for (size_t j = 1; j < n2; j++)
      for (size_t k = 0; k < n3; k++)
        for (size_t l = 0; l < n4; l++)
          a[AT(i, j, k, l)] = a[AT(i, j - 1, k, l)] * 0.5 + b[AT(i, j, k, l)];
}

KERNEL strides_in_variables(int n, int plane, int row, double *p) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        p[i * plane + j * row + k] += i - j;
}

KERNEL neighbours_by_stride(unsigned n, double *out, const double *in) {
  for (unsigned i = 1; i + 1 < n; i++) // fast: parallel
    for (unsigned j = 1; j + 1 < n; j++) {
      unsigned here = i * n + j;
      out[(size_t)i * n + (n - 1 - j)] = in[here] + in[(i + 1) * n + j];
    }
}

KERNEL in_place_by_stride(int n, double *p) {
  for (int i = 1; i < n; i++) // fast: vectorize
    for (int j = 0; j < n; j++) {
      int here = i * n + j;
      p[here] = p[here - n] * 0.5 + 1;
    }
}

KERNEL from_an_offset(int n, int start, double *p) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    for (int j = 0; j < n; j++)
      p[start + i * n + j] *= 0.9;
}

KERNEL with_an_increment(int n, int inc, double *y) {
  for (int i = 0; i < n; i++) // fast: parallel
    y[i * inc] = sin(y[i * inc]) + i;
}

KERNEL constant_rows(void) {
  for (int j = 0; j < 100; j++) // fast: interchange vectorize
    for (int i = 0; i < 90; i++)
      a[i * 100 + j] += b[i * 100 + j];
}

int main(void) {
  FILL(double, a);
  FILL(double, b);
  constant_rows();
  EACH_SIZE(n) {
    leading_dimension(n, n / 2, n + 3, a, b), SHOW(a, n);
    short_pitch(n, n, n / 2, a), SHOW(a, n);
    four_dimensions(3, n % 7 + 2, 5, n), SHOW(a, n);
    strides_in_variables(n % 30, 31 * 32, 32, a), strides_in_variables(n % 30, 7, 5, a), SHOW(a, n);
    neighbours_by_stride(n, a, b), SHOW(a, n);
    in_place_by_stride(n, a), SHOW(a, n);
    from_an_offset(n, 777, a), SHOW(a, n);
    with_an_increment(n, 3, a), with_an_increment(n, 0, a), with_an_increment(n, -2, a + 999), SHOW(a, n);
  }
}
