/* Each kind of guard, holding and failing, and the loops that must be left alone. */
#include "harness.h"

static double pool[3 * MAX], grid[MAX][MAX];
int shared_size;
static int numbers[MAX];

KERNEL apart(int n, double *out, const double *in) {
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] = in[i] * 0.5 + 1;
}

KERNEL overlapping(int n, double *out, const double *in) {
  for (int i = 0; i < n; i++) // original: may overlap
    out[i] = in[i] * 0.5 + 1;
}

KERNEL past_the_row(int n, int m) {
  for (int i = 0; i < n; i++) // original: stays within a row
    for (int j = 0; j < m; j++)
      (*(grid + i))[j] += i;
}

KERNEL bound_in_reach(int *out) {
  for (int i = 0; i < shared_size; i++) // original: may overlap
    out[i] = 3 * i - 1;
}

KERNEL counter_wraps(unsigned char first, unsigned char last) {
  for (unsigned char i = first; i != last; i++) // original: does not hold
    pool[i] = pool[i] * 2 + 1;
}

KERNEL values_live_after(int n) {
  int i, j = -5;
  double last = -1;
  for (i = 1; i < n; i += 2) // fast: parallel vectorize
    for (j = 0; j < i; j++) {
      last = grid[i][j] + 1;
      grid[i][j] = last * 0.5;
    }
  printf("%d %d %a\n", i, j, last);
}

KERNEL left_alone(int n, volatile int *port) {
  for (int i = 0; i < n; i++) // left: calls `rand`
    numbers[i] = rand();
  for (int i = 0; i < n; i++) // left: volatile
    *port = i;
  for (int i = 0; i < n; i++) // fast: vectorize
    if (pool[i] > 7)
      break;
  for (int i = 1; i < n; i++) // left: iteration i = 2 reads pool[1], which iteration i = 1 wrote
    pool[i] = pool[i - 1] / 2;
  for (int i = 0; i < 4; i++) // left: too little work
    numbers[i] /= 3;
}

int main(void) {
  int port;
  FILL(double, pool);
  EACH_SIZE(n) {
    apart(n, pool, pool + n), overlapping(n, pool + 1, pool), SHOW(pool, n);
    past_the_row(n / 2, 2 * n), SHOW(grid, n);
    shared_size = n, bound_in_reach(&shared_size), printf("%d\n", shared_size);
    counter_wraps(100, (unsigned char)n), SHOW(pool, n);
    values_live_after(n), SHOW(grid, n);
    left_alone(n, &port), SHOW(pool, n), SHOW(numbers, n);
  }
}
