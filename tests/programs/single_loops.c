/* Single loops that take a plainer form before they run in lanes, each beside one that must not. */
#include "harness.h"

static float a[MAX], b[MAX], c[MAX];

KERNEL two_back(int n, float *out, const float *in) {
  float last = 1, before = 2;
  for (int i = 0; i < n; i++) { // fast: vectorize
    float now = in[i] * 0.5f;
    out[i] = now + last * before;
    before = last, last = now;
  }
  printf("%a %a\n", last, before);
}

KERNEL around_a_ring(int n, float *out, const float *in) {
  int left = n - 1, further = n / 2;
  for (int i = n - 1; i >= 0; i--) { // fast: vectorize
    out[i] = in[i] - in[left] * in[further];
    further = left, left = i;
  }
}

KERNEL overwritten_since(int n) {
  float last = 0;
  for (int i = 0; i < n; i++) { // fast: vectorize
    float now = a[i];
    a[i] = now * 0.5f + last;
    last = now;
  }
}

KERNEL only_sometimes(int n) {
  float last = 0;
  for (int i = 0; i < n; i++) { // fast: vectorize
    a[i] = b[i] + last;
    if (b[i] > 0)
      last = b[i];
  }
}

KERNEL by_a_step(int n, int step) {
  for (int i = 0; i < n; i += step) // original: the step step is 1
    a[i] = b[i + step] * 0.5f + a[i];
}

KERNEL by_increments(int n, const float *x, int x_step, float *y, int y_step) {
  for (int i = 0, at = 0; i < n; i++, at += y_step) // fast: vectorize
    y[at] += 0.5f * x[i * x_step];
}

KERNEL tested_last(unsigned n, float *end) {
  do { // fast: vectorize
    float value = *--end;
    *end = value > 1 ? value - 1 : 0;
  } while (--n);
  printf("%d\n", (int)(end - a));
}

KERNEL at_least_once(int n) {
  int i = 0;
  do { // original: i_start
    if (b[i] > 0)
      continue;
    a[i] = b[i] * 0.5f + c[i];
  } while (i++ < n - 2);
  printf("%d\n", i);
}

KERNEL by_a_known_amount(int n) {
  int k = 0, amount = 1;
  if (n > 100)
    k = 2;
  for (int i = 0; i < n; i++) { // fast: vectorize
    if (b[i] > 0)
      k += amount, a[k] = b[i] * 2;
    else
      k += amount, a[k] = c[i] + 1;
  }
}

KERNEL changed_between_runs(int n) {
  int ahead = 0;
  for (int round = 0; round < 3; round++, ahead++, putchar('.'))
    for (int i = 0; i < n; i++) // fast: vectorize
      a[i] += b[i + ahead];
}

KERNEL unrolled(int n) {
  int i;
  for (i = 1; i < n; i += 3) { // fast: vectorize
    a[i] += 0.5f * b[i];
    a[i + 1] += 0.5f * b[i + 1];
    a[i + 2] += 0.5f * b[i + 2];
  }
  printf("%d\n", i);
}

KERNEL unrolled_sum(int n, const int *x) {
  int sum = 0;
  for (int i = n; i > 0; i -= 2) // fast: vectorize
    sum = sum + x[i + 1] * 3 + x[i] * 3;
  printf("%d\n", sum);
}

KERNEL unrolled_unevenly(int n) {
  for (int i = 0; i < n; i += 4) {
    a[i] += 0.5f * b[i];
    a[i + 1] += 0.5f * b[i + 1];
  }
}

KERNEL reads_ahead_late(int n) {
  for (int i = 0; i < n; i++) {
    a[i] = b[i] * 0.5f + c[i];
    b[i] = a[i] - a[i + 1] * 0.25f;
  }
}

KERNEL stores_ahead(int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    a[i] = b[i] * c[i] + 1;
    b[i] = b[i] * 0.5f - c[i];
    a[i + 1] = b[i] + a[i + 1] * 0.5f;
  }
}

KERNEL stores_ahead_and_reads_it(int n) {
  for (int i = 0; i < n; i++) {
    a[i] = b[i] * c[i] + 1;
    a[i + 1] = b[i] * 0.5f;
    c[i] = a[i + 1] * 0.5f;
  }
}

int main(void) {
  static int numbers[MAX];
  FILL(int, numbers);
  EACH_SIZE(n) {
    FILL(float, a);
    FILL(float, b);
    FILL(float, c);
    two_back(n, a, b), around_a_ring(n, c, a), SHOW(a, n), SHOW(c, n);
    two_back(n, a + 1, a), overwritten_since(n), SHOW(a, n), only_sometimes(n), SHOW(a, n);
    by_a_step(n, 1), by_a_step(n, 3), SHOW(a, n);
    by_increments(n, b, 1, a, 1), by_increments(n / 2, b, 2, a, 1), by_increments(n, b, 1, a, 0), SHOW(a, n);
    tested_last(n + 1, a + n + 1), SHOW(a, n), at_least_once(n), SHOW(a, n);
    by_a_known_amount(n), changed_between_runs(n), SHOW(a, n);
    unrolled(n), unrolled_sum(n, numbers), unrolled_unevenly(n), SHOW(a, n);
    reads_ahead_late(n), SHOW(b, n), stores_ahead(n), SHOW(a, n), SHOW(b, n);
    stores_ahead_and_reads_it(n), SHOW(a, n), SHOW(c, n);
  }
}
