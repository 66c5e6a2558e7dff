/* Rows that the library clears or copies, and blocks whose length is a variable. */
#include "harness.h"

static double a[MAX * MAX], b[MAX * MAX], grid[MAX][MAX], out[MAX];
static signed char weights[MAX * MAX], inputs[MAX];

KERNEL cleared_rows(int n, double *product, const double *factor) {
  for (int i = 0; i < n; i++) { // fast: parallel vectorize
    memset(product + i * n, 0, sizeof(double) * n);
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        product[i * n + j] += factor[i * n + k] * grid[k][j];
  }
}

KERNEL copied_back(int n) {
  for (int step = 0; step < 5; step++) { // fast: vectorize
    for (int i = 1; i < n; i++)
      b[i] = (out[i - 1] + out[i + 1]) * 0.5;
    memcpy(out, b, n * sizeof *out);
  }
}

KERNEL cleared_scratch(int n) {
  for (int i = 0; i < n; i++) { // fast: parallel
    double sums[4];
    memset(sums, 0, sizeof sums);
    for (int j = 0; j < n; j++)
      for (int k = 0; k < 4; k++)
        sums[k] += grid[i][j] * (j + k);
    out[i] = sums[0] - sums[1] * sums[2] + sums[3];
  }
}

KERNEL whole_tables(int n) {
  static double before[MAX][MAX];
  for (int step = 0; step < 3; step++) { // fast: vectorize
    memcpy(before, grid, sizeof grid);
    for (int i = 1; i < n; i++) {
      double pairs[2][9];
      memset(pairs, 0, sizeof pairs);
      for (int j = 0; j < 9; j++)
        pairs[j % 2][j] = before[i - 1][j];
      for (int j = 0; j < 9; j++)
        grid[i][j] += pairs[0][j] - pairs[1][8 - j];
    }
  }
}

KERNEL into_the_next_row(int n, size_t count) {
  for (int i = 0; i < n; i++) { // original: stays within a row
    memset(&grid[i][MAX - 2], 0, count * sizeof(double));
    for (int j = 0; j < n; j++)
      grid[i][j] += i + j;
  }
}

KERNEL not_whole_elements(int n) {
  for (int i = 0; i < n; i++) { // left: `memset`
    memset(grid[i], 0, n);
    for (int j = 0; j < n; j++)
      out[i] += grid[i][j];
  }
}

KERNEL only_copies(int n) {
  for (int i = 0; i < n; i++) // threads: divide `a`
    memcpy(a + i * n, grid[i], n * sizeof *a);
}

KERNEL in_groups(int rows, int n, int group, double *result, const double *scales) {
  for (int i = 0; i < rows; i++) { // fast: parallel
    double total = 0;
    int j;
    for (j = 0; j <= n - group; j += group) {
      int sum = 0;
      for (int k = 0; k < group; k++)
        sum += inputs[j + k] * weights[i * n + j + k];
      total += sum * scales[(i * n + j) / group];
    }
    result[i] = total + j;
  }
}

KERNEL backward_in_groups(int n, int group) {
  int j;
  for (j = n; j > 0; j -= group) // original:
    for (int k = 0; k < 9; k++)
      a[j * 9 + k] = a[j * 9 + k] * 0.5 + j;
  printf("%d\n", j);
}

KERNEL up_to_a_quotient(int n, int by) {
  for (int i = 0; i < n; i++) // original: by is positive
    for (int j = 0; j < n / by; j++)
      grid[i][j] = grid[i][j] * 0.5 + out[j + n / by];
}

int main(void) {
  FILL(signed char, weights);
  FILL(signed char, inputs);
  EACH_SIZE(n) {
    FILL(double, b);
    FILL(double, grid);
    cleared_rows(n, a, b), SHOW(a, n), copied_back(n), SHOW(out, n), cleared_scratch(n), SHOW(out, n);
    whole_tables(n), into_the_next_row(n, 2), into_the_next_row(n, 5), SHOW(grid, n);
    not_whole_elements(n), only_copies(n), SHOW(out, n), SHOW(a, n);
    for (int group = 1; group < 12; group += 3) {
      in_groups(n, n, group, out, b), SHOW(out, n), in_groups(n, n, group, b + 3, b), SHOW(b, n);
      backward_in_groups(n, group), SHOW(a, n);
    }
    backward_in_groups(0, 0), up_to_a_quotient(n, 3), up_to_a_quotient(n, -2), SHOW(grid, n);
  }
}
