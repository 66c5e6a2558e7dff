/* Loops that carry a dependence and still run in lanes, each beside one that must not. */
#include "harness.h"

static float a[2 * MAX], b[2 * MAX], c[2 * MAX], grid[2][MAX];

KERNEL reads_ahead(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    a[i] = a[i + 1] * 0.5f + b[i];
}

KERNEL reads_behind(int n) {
  for (int i = 0; i < n; i++) // left: no step
    a[i + 1] = a[i] * 0.5f + b[i];
}

KERNEL upward(int n) {
  for (int i = 1; i < n; i++) { // fast: distribute fuse vectorize
    a[i] = b[i - 1] * 0.25f + c[i];
    b[i] = b[i + 1] * 0.5f - c[i];
  }
}

KERNEL through_a_temporary(int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    float next = a[i + 1];
    a[i] = b[i] * 0.5f;
    if (next > 0)
      b[i] = next - a[i];
  }
}

KERNEL crossing(int n) {
  for (int i = 0; i < n; i++) // fast: split vectorize
    a[i] = a[n - 1 - i] * 0.5f + b[i] * c[i] - 1;
}

KERNEL far_behind(int n) {
  for (int i = 0; i < n; i++) // fast: strip vectorize
    a[i + 37] = a[i] * 0.5f + b[i];
}

KERNEL either_way(int n, int k) {
  for (int i = 9; i < n; i++) // fast: split vectorize
    a[i] = a[i + k] * 0.5f + b[i];
}

KERNEL either_row(int n, int from, int to) {
  for (int i = 1; i < n; i++) // fast: split vectorize
    grid[to][i] = grid[from][i - 1] * 0.5f + b[i];
}

KERNEL with_a_hole(int n) {
  for (int i = 0; i < n; i++)
    if (i < 5 || i > 6)
      a[i] = a[i + 2] * 0.5f + b[i];
}

int main(void) {
  FILL(float, c);
  EACH_SIZE(n) {
    FILL(float, a);
    FILL(float, b);
    reads_ahead(n), reads_behind(n), SHOW(a, n);
    upward(n), through_a_temporary(n), SHOW(a, n), SHOW(b, n);
    crossing(n), far_behind(n), with_a_hole(n), SHOW(a, n);
    for (int k = -9; k < 4; k++)
      either_way(n, k), either_row(n, k & 1, k >> 1 & 1), SHOW(a, n), SHOW(grid, n);
  }
}
