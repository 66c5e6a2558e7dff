/* Scratch arrays, reductions, sparse rows, gathers and scatters. */
#include "harness.h"

static double a[MAX][MAX], x[MAX], y[2 * MAX], work[MAX], values[5 * MAX];
static int numbers[MAX][MAX], starts[MAX + 1], columns[5 * MAX], order[MAX];

KERNEL shared_scratch(int n, double *scratch) {
  for (int j = 0; j < n; j++) { // fast: parallel vectorize
    for (int i = 0; i < n; i++)
      scratch[i] = a[i][j] * 0.5 + j;
    for (int i = 0; i < n; i++)
      a[i][j] = scratch[n - 1 - i];
  }
}

KERNEL scratch_that_remembers(int n) {
  for (int i = 0; i < n; i++) // left: reads work[2]
    for (int j = 1; j < 4; j++) {
      a[i][j] = work[j + 1] + work[j - 1] + a[i][j - 1] / 9;
      work[j] = a[i][j] / 4;
    }
}

KERNEL local_scratch(int n) {
  for (int i = 0; i < n; i++) { // fast: parallel
    double row[n], few[3] = {1};
    for (int j = 0; j < n; j++)
      row[j] = a[i][j], few[j % 3] += 1;
    for (int j = 0; j < n; j++)
      a[i][j] = row[n - 1 - j] / few[0];
  }
}

KERNEL of_integers(int n) {
  int sum = 2147483000, least = 99;
  unsigned product = 1;
  unsigned char bits = 0;
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    for (int j = 0; j < n; j++) {
      sum += j % 2 ? 600 : -600;
      product *= (unsigned)numbers[i][j] * 2 + 1;
      bits ^= numbers[i][j];
      least = numbers[i][j] < least ? numbers[i][j] : least;
    }
  printf("%d %u %d %d\n", sum, product, bits, least);
}

KERNEL into_a_cell(int n, long *total) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    *total += numbers[0][i] * i;
}

KERNEL first_of_the_least(int n) {
  double least = 1e9;
  int row = -1, column = -1;
  for (int i = 0; i < n; i++) // fast: parallel
    for (int j = 0; j < n; j++)
      if (numbers[i][j] * 0.5 < least)
        least = numbers[i][j] * 0.5, row = i, column = j;
  printf("%a %d %d\n", least, row, column);
}

KERNEL ordered_sum(int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) // left: only accumulate into sum
    sum += x[i];
  printf("%a\n", sum);
}

KERNEL sparse(int n, const int *start, const int *column, const double *in, double *out) {
  for (int i = 0; i < n; i++) { // fast: parallel
    double sum = 0;
    for (int p = start[i]; p < start[i + 1]; p++)
      sum += values[p] * in[column[p]];
    out[i] = sum;
  }
}

KERNEL gather_from_itself(int n, const int *from, const double *in, double *out) {
  for (int i = 0; i < n; i++) // original: may overlap
    out[i] = in[from[i]] / 2;
}

KERNEL scatter(int n, const int *to, double *out) {
  for (int i = 0; i < n; i++) // fast: parallel
    out[to[i]] = out[to[i]] / 2 + x[i];
}

KERNEL scatter_with_repeats(int n, const int *to, double *out) {
  for (int i = 0; i < n; i++) // original: holds an index twice
    out[to[i]] = out[to[i]] / 2 + x[i];
}

int main(void) {
  long total = 7;
  FILL(double, a);
  FILL(double, x);
  FILL(double, values);
  FILL(int, numbers);
  for (int i = 0; i < MAX; i++)
    starts[i + 1] = starts[i] + (int)(next_random() % 5), order[i] = i * 11 % MAX;
  for (int p = 0; p < 5 * MAX; p++)
    columns[p] = (int)(next_random() % MAX);
  EACH_SIZE(n) {
    shared_scratch(n, work), SHOW(a, n), SHOW(work, n);
    scratch_that_remembers(n), local_scratch(n), SHOW(a, n);
    of_integers(n), into_a_cell(n, &total), printf("%ld\n", total);
    first_of_the_least(n), ordered_sum(n);
    sparse(n, starts, columns, x, y), sparse(n, starts, columns, y, y + 50), SHOW(y, n);
    gather_from_itself(n, order, y, y + 9), SHOW(y, n);
    scatter(n, order, y), scatter_with_repeats(n, columns, y), SHOW(y, n);
  }
}
