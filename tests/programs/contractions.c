/* Matrix products and factorizations, in several spellings and shapes. */
#include "harness.h"

static double a[MAX][MAX], b[MAX][MAX], c[MAX][MAX], x[MAX];
static float deep[20][600], tall[600][40], small[20][40];

KERNEL product(int n, double p[][MAX], double q[][MAX], double r[][MAX]) {
  for (int i = 0; i < n; i++) // fast: distribute share vectorize jam unroll pack
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += p[i][k] * q[k][j];
      r[i][j] = sum * 0.01;
    }
}

KERNEL deep_product(void) {
  for (int k = 0; k < 600; k++) // fast: tile vectorize jam pack
    for (int j = 0; j < 40; j++)
      for (int i = 0; i < 20; i++)
        small[i][j] -= deep[i][k] * tall[k][j];
}

KERNEL symmetric_update(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize jam pack
    for (int j = 0; j <= i; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * a[j][k];
}

KERNEL triangular_in_place(int n) {
  for (int i = 0; i < n; i++) // fast: share vectorize jam pack
    for (int j = 0; j < n; j++)
      for (int k = i + 1; k < n; k++)
        c[i][j] += a[k][i] * c[k][j];
}

KERNEL expanded_sum(int n) {
  for (int i = 0; i < n; i++) // fast: distribute vectorize jam
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < i; k++)
        sum += a[i][k] * b[k][j];
      c[i][j] = c[i][j] * 0.5 + sum;
    }
}

KERNEL factorize(int n) {
  for (int i = 0; i < n; i++) { // fast: affine tile split pipeline vectorize jam
    for (int j = 0; j < i; j++) {
      for (int k = 0; k < j; k++)
        c[i][j] -= c[i][k] * c[k][j];
      c[i][j] /= c[j][j];
    }
    for (int j = i; j < n; j++)
      for (int k = 0; k < i; k++)
        c[i][j] -= c[i][k] * c[k][j];
  }
}

KERNEL substitute(int n, int pitch, double c[][pitch], double *x) {
  for (int i = 0; i < n; i++) { // fast: tile split jam
    for (int j = 0; j < i; j++)
      x[i] -= c[i][j] * x[j];
    x[i] /= c[i][i];
  }
}

KERNEL scaled_transposed(int m, int n, int depth, double alpha, double *p, double *q, double *r) {
  for (int i = 0; i < m; i++) // fast: tile share vectorize jam pack
    for (int j = 0; j < n; j++)
      for (int k = 0; k < depth; k++)
        r[i * n + j] += alpha * p[k * m + i] * q[j * depth + k];
}

KERNEL widening(int n, signed char p[][MAX], short q[][MAX], int r[][MAX]) {
  for (int i = 0; i < n; i++) // fast: share vectorize jam pack
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        r[i][j] += p[i][k] * q[k][j];
}

KERNEL two_sums(int n, int m, int depth, double p[][6][35], double q[][6][35]) {
  for (int i = 0; i < n; i++) // fast: parallel jam
    for (int j = 0; j < n; j++)
      for (int k = 0; k < m; k++)
        for (int l = 0; l < depth; l++)
          c[i][j] += p[i][k][l] * q[j][k][l];
}

/* Each of the three sizes in turn passes that of a block. */
static void past_the_blocks(void) {
  static double p[40000], q[90000], r[90000];
  static const int shapes[][3] = {{1031, 19, 7}, {13, 2203, 9}, {7, 75, 1100}};
  FILL(double, p);
  FILL(double, q);
  for (size_t nth = 0; nth < COUNT(shapes); nth++)
    scaled_transposed(shapes[nth][0], shapes[nth][1], shapes[nth][2], 0.3, p, q, r), SHOW(r, 0);
}

int main(void) {
  static signed char bytes[MAX][MAX];
  static short shorts[MAX][MAX];
  static int sums[MAX][MAX];
  static double cube[MAX][6][35];
  FILL(double, cube);
  FILL(signed char, bytes);
  FILL(short, shorts);
  past_the_blocks();
  FILL(double, a);
  FILL(double, b);
  FILL(float, deep);
  FILL(float, tall);
  deep_product(), SHOW(small, 0);
  EACH_SIZE(n) {
    product(n, a, b, c), SHOW(c, n);
    widening(n, bytes, shorts, sums), SHOW(sums, n);
    two_sums(n, n % 7, n % 36, cube, cube), SHOW(c, n);
    symmetric_update(n), SHOW(c, n);
    triangular_in_place(n), SHOW(c, n);
    expanded_sum(n), SHOW(c, n);
    FILL(double, c);
    FILL(double, x);
    for (int i = 0; i < n; i++)
      c[i][i] += 3000;
    factorize(n), SHOW(c, n);
    substitute(n, MAX, c, x), SHOW(x, n);
  }
}
