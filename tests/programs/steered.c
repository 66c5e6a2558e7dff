/* The user's steps, on nests that are not perfect and on those that normalization would reshape. */
#include "harness.h"

#define STEPS(list) _Pragma(#list)

static double a[MAX][MAX], b[MAX][MAX], c[MAX][MAX], x[4 * MAX], y[4 * MAX], z[MAX];
static int from[MAX], to[MAX], starts[MAX + 1];

KERNEL product_with_a_sum(int n) {
#pragma loopwright tile(i:16, j:16, k:8) interchange(j, k) parallel(i.block) vectorize(j)
  for (int i = 0; i < n; i++) // fast: tile interchange parallel vectorize
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i][k] * b[k][j];
      c[i][j] = sum / 16;
    }
}

KERNEL forward_substitution(int n) {
#pragma loopwright interchange(i, j)
  for (int i = 0; i < n; i++) { // fast: interchange
    z[i] = x[i];
    for (int j = 0; j < i; j++)
      z[i] -= a[i][j] * z[j] * 0.001;
    z[i] /= a[i][i] * a[i][i] + 2;
  }
}

KERNEL in_time(int n) {
#pragma loopwright fuse(i@S1, i@S2) shift(S2, i, 1) skew(i, t, 2) tile(t:4, i:16) pipeline(t.block)
  for (int t = 0; t < 9; t++) { // fast: fuse shift skew tile pipeline
    for (int i = 1; i < n - 1; i++)
      y[i] = (x[i - 1] + x[i] + x[i + 1]) / 3;
    for (int i = 1; i < n - 1; i++)
      x[i] = y[i];
  }
}

KERNEL side_by_side(int n) {
  STEPS(loopwright fuse(i, j) shift(S2, i, 2) fuse(i, k) shift(S3, i, 2))
  for (int i = 0; i < n; i++) // fast: fuse shift
    y[i] = x[i] * 0.5;
  for (int j = 0; j < n - 2; j++)
    z[j] = y[j + 2] - y[j];
  for (int k = 0; k < n; k++)
    x[k] = z[k] * 0.25 + 1;
}

/* S1 is replaced by its value, and the branch needs a temporary. */
KERNEL numbered_as_written(int n) {
#pragma loopwright distribute(i: S1 S2 S3 | S4) parallel(i@S1) vectorize(i@S3)
  for (int i = 1; i < n; i++) { // fast: distribute parallel vectorize
    int twice = 2 * i;
    if (x[twice] > 0) {
      y[i] = x[twice];
      c[0][i] = 1;
    }
    z[i] = z[i - 1] * 0.5 + y[i];
  }
}

static inline void halve(double *cell) { *cell *= 0.5; }

/* One iteration is a step of four, and the planner would roll this loop up. */
KERNEL unrolled_by_hand(int n) {
#pragma loopwright shift(S2, i, 1) shift(S4, i, -1) strip(i, 8)
  for (int i = 0; i < 4 * n - 3; i += 4) { // fast: shift strip
    halve(&x[i]);
    halve(&x[i + 1]);
    halve(&x[i + 2]);
    halve(&x[i + 3]);
  }
}

/* The planner would split the borders off j, and unroll k. */
KERNEL filter(int n) {
  static const double weights[3] = {0.25, 0.5, 0.25};
#pragma loopwright interchange(j, k) parallel(i) unroll(j, 2)
  for (int i = 0; i < n; i++) // fast: interchange parallel unroll
    for (int j = 0; j < n; j++)
      for (int k = 0; k < 3; k++)
        b[i][j] += weights[k] * a[i][j + k - 1 < 0 ? 0 : j + k - 1 > n - 1 ? n - 1 : j + k - 1];
}

KERNEL only_the_inner_nest(int n) {
  for (int t = 0; t < 3; t++) { // left: a loop inside it has steps
#pragma loopwright reverse(j) interchange(i, j)
    for (int i = 1; i < n; i++) // fast: reverse interchange
      for (int j = 0; j < n - 1; j++)
        a[i][j] = a[i - 1][j + 1] * 0.5 + t;
    for (int i = 0; i < n; i++) // fast: vectorize
      z[i] = z[i] * 0.5 + a[1][i];
  }
}

KERNEL left_alone(int n) {
  _Pragma("loopwright off") for (int i = 0; i < n; i++) { // left: `off`
    for (int j = 0; j < n; j++)
      c[i][j] *= 0.5;
  }
#pragma loopwright off
  for (int i = 0; i < n && printf("%s", "") == 0; i++)
    for (int j = 0; j < n; j++) // left: `off`
      c[i][j] += 1;
}

KERNEL wavefront_of_blocks(int n) {
#pragma loopwright partition(i:5, j:3) pipeline(i.block)
  for (int i = 1; i < n; i++) // fast: partition pipeline
    for (int j = 1; j < n; j++)
      b[i][j] = (b[i - 1][j] + b[i][j - 1]) * 0.4 + 1;
}

KERNEL pipeline_through_a_block(int n) {
#pragma loopwright partition(i:3) interchange(i, j) strip(j, 8) pipeline(i.block)
  for (int i = 1; i < n; i++) // fast: partition pipeline
    for (int j = 1; j <= i; j++)
      c[i][j] = (c[i - 1][j] + c[i][j - 1]) * 0.4 + 1;
}

KERNEL sparse_rows(int n) {
#pragma loopwright partition(i:3) strip(i, 4) parallel(i.block)
  for (int i = 0; i < n; i++) // fast: partition strip parallel
    for (int j = starts[i]; j < starts[i + 1]; j++)
      z[i] += x[j] * 0.125;
}

KERNEL renamed(int n) {
#pragma loopwright rename(x) parallel(i)
  for (int i = 0; i < n; i++) // fast: rename parallel
    x[i] = (x[i + 1] + x[i + 2]) * 0.5;
}

KERNEL expanded(int n) {
  double before = 1;
#pragma loopwright distribute(i: S2 | S1) expand(before) parallel(i@S1) vectorize(i@S2)
  for (int i = 0; i < n; i++) { // fast: distribute expand parallel vectorize
    y[i] = before + z[i];
    before = x[i] * 0.5;
  }
  printf("%a\n", before);
}

KERNEL promised(int n) {
#pragma loopwright independent(i)
  for (int i = 0; i < n; i++) // fast: independent parallel
    x[to[i]] = sqrt(fabs(x[from[i]])) / (y[i] * y[i] + 1);
}

int main(void) {
  FILL(double, a);
  FILL(double, b);
  FILL(double, x);
  for (int i = 0; i < MAX; i++)
    to[i] = i * 11 % MAX, from[i] = MAX + i / 2, starts[i + 1] = starts[i] + i % 5;
  EACH_SIZE(n) {
    product_with_a_sum(n), forward_substitution(n);
    SHOW(c, n), SHOW(z, n);
    in_time(n), side_by_side(n), numbered_as_written(n), unrolled_by_hand(n), filter(n);
    SHOW(b, n), SHOW(x, n), SHOW(y, n), SHOW(z, n);
    only_the_inner_nest(n), left_alone(n), wavefront_of_blocks(n), pipeline_through_a_block(n);
    sparse_rows(n);
    renamed(n), expanded(n), promised(n);
    SHOW(a, n), SHOW(b, n), SHOW(c, n), SHOW(x, n), SHOW(y, n), SHOW(z, n);
  }
}
