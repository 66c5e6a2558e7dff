/* Lanes across iterations that have their own loops, branches and calls. */
#include "harness.h"

static double a[MAX][MAX], x[MAX], y[2 * MAX];
static float image[MAX * MAX], warped[MAX * MAX];
static short depths[MAX][MAX];
static int numbers[MAX];

static int escape(double re, double im) {
  double u = 0, v = 0;
  int steps = 0;
  for (; steps < 30 && u * u + v * v <= 4; steps++) {
    double next = u * u - v * v + re;
    v = 2 * u * v + im, u = next;
  }
  return steps;
}

KERNEL escape_times(int n) {
  long total = 0;
  for (int i = 0; i < n; i++) // threads: runs in
    for (int j = 0; j < n; j++) {
      int steps = escape(3.0 * j / n - 2, 2.0 * i / n - 1);
      depths[i][j] = (short)steps, total += steps;
    }
  printf("%ld\n", total);
}

static int bisect(const double *table, int length, double key) {
  int low = 0, high = length;
  while (low < high) {
    int middle = (low + high) / 2;
    if (table[middle] == key)
      return middle;
    if (table[middle] < key)
      low = middle + 1;
    else
      high = middle;
  }
  return -low;
}

KERNEL searches(int n) {
  int last = 7;
  for (int i = 0; i < n; i++) // threads: runs in; leaves its `last`
    last = numbers[i] = bisect(y, n, floor(x[i]) * 3);
  printf("%d\n", last);
}

static float sample(const float *pixels, int side, float u, float v) {
  int column = (int)floorf(u), row = (int)floorf(v);
  if (column < 0 || row < 0 || column >= side - 1 || row >= side - 1)
    return -1;
  const float *at = pixels + row * side + column;
  for (int tries = 0; tries < 3 && u < 5; tries++)
    u += 1;
  return at[0] + (u - column) * (at[1] - at[side]);
}

KERNEL warp(int n, const float *from, float *to) {
  for (int i = 0; i < n; i++) // threads: runs in
    for (int j = 0; j < n; j++)
      to[i * n + j] = sample(from, n, 1.3f * j - 0.4f * i, 0.9f * i + 0.3f * j - 5);
}

/* No idle lane may divide by zero, or raise a flag. */
KERNEL jumps(int n, int *out) {
  for (int i = 0; i < n; i++) { // threads: runs in
    int value = (int)x[i], tries = 0;
    double few[3] = {1, 2, 3};
    if (value == 0)
      continue;
    while (value != 1 && tries < 20) {
      tries++;
      switch (value & 3) {
      case 0:
        value /= 4;
        continue;
      case 1:
        few[0] += 1 / (double)value;
        break;
      default:
        value = 3 * value + 100 / value;
      }
      if (value > 60 || value == 0)
        goto done;
      few[1] += few[0], value++;
    }
    value = -value;
  done:
    out[i] = value + tries + (int)(few[1] * 100);
  }
}

KERNEL with_steps(int n, int step, double *to, const double *from) {
  for (int i = 0; i < n; i++) { // threads: runs in
    int at = escape(x[i], 0) * 0 + i * MAX, source = 0;
    for (int j = 0; j < n / 2; j++, at += step, source += step)
      to[i * MAX + source] = sqrt(fabs(from[source])) + (at & 1);
  }
}

/* Each iteration of the inner loop reads what the one before has stored. */
KERNEL recurrence(int n) {
  for (int i = 0; i < n; i++) // threads: divide `a`
    for (int j = 1; j < n; j++)
      a[i][j] = escape(a[i][j - 1] / 16, x[j] / 8) + 0.5;
}

int main(void) {
  FILL(double, a);
  FILL(double, x);
  FILL(float, image);
  EACH_SIZE(n) {
    for (int i = 0; i < MAX; i++)
      y[i] = i - 20;
    escape_times(n), SHOW(depths, n), searches(n), SHOW(numbers, n);
    warp(n, image, warped), warp(n, warped, warped), SHOW(warped, n);
    feclearexcept(FE_ALL_EXCEPT), jumps(n, numbers), printf("%d\n", fetestexcept(FE_INVALID | FE_DIVBYZERO)), SHOW(numbers, n);
    with_steps(n, 1, a[0], x), with_steps(n, 2, a[0], x), with_steps(n, 0, a[0], x), recurrence(n), SHOW(a, n);
  }
}
