/* Values that one iteration hands to the next. Sums of integers may be regrouped across lanes. */
#include "harness.h"

static int counts[MAX], starts[MAX], rows[5][MAX];
static unsigned codes[MAX];
static long totals[MAX];
static float f[MAX];

KERNEL in_memory(int n) {
  for (int i = 1; i < n; i++) // fast: vectorize
    starts[i] = starts[i - 1] + counts[i - 1];
}

KERNEL in_place(int n) {
  for (int i = 1; i < n; i++) // fast: vectorize
    codes[i] = codes[i] * 2654435761u + codes[i - 1] - 7;
}

KERNEL in_a_scalar(int n) {
  int sum = 3, greatest = 0;
  for (int i = 0; i < n; i++) { // fast: vectorize
    int square = counts[i] * counts[i];
    sum += square - 20;
    starts[i] = sum * 2;
    if (sum > greatest)
      greatest = sum;
  }
  printf("%d %d\n", sum, greatest);
}

KERNEL widening(int n) {
  long sum = 1L << 40;
  for (int i = 0; i < n; i++)
    totals[i] = sum += counts[i];
  printf("%ld\n", sum);
}

KERNEL row_by_row(int n) {
  int sum = 0;
  for (int i = 0; i < 5; i++) // fast: vectorize
    for (int j = 0; j < n; j++)
      rows[i][j] = sum += rows[i][j] % 5;
}

KERNEL used_before(int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) { // fast: vectorize
    starts[i] = sum;
    sum += counts[i];
  }
}

KERNEL differences_in_place(int n) {
  float before = 0.5f;
  for (int i = 0; i < n; i++) { // fast: vectorize
    float own = f[i];
    f[i] = own - 0.97f * before;
    before = own;
  }
  printf("%a\n", before);
}

KERNEL since_last_mark(int n) {
  int mark = -4;
  for (int i = 0; i < n; i++) { // fast: vectorize
    starts[i] = i - mark;
    if (counts[i] > 4)
      mark = i + 100 / counts[i];
    codes[i] += mark;
  }
  printf("%d\n", mark);
}

KERNEL feeds_back(int n) {
  float before = 0;
  for (int i = 0; i < n; i++) { // left: no step
    f[i] += 0.5f * before;
    before = f[i];
  }
}

KERNEL changed_again(int n) {
  for (int i = 1; i < n; i++) { // left: no step
    starts[i] = starts[i - 1] + counts[i];
    starts[i] = starts[i] / 2;
  }
}

KERNEL rounds(int n) {
  for (int i = 1; i < n; i++) // left: no step
    f[i] += f[i - 1];
}

int main(void) {
  EACH_SIZE(n) {
    FILL(int, counts);
    FILL(int, rows);
    FILL(unsigned, codes);
    FILL(float, f);
    in_memory(n), SHOW(starts, n), in_place(n), SHOW(codes, n), in_a_scalar(n), SHOW(starts, n);
    widening(n), SHOW(totals, n), row_by_row(n), SHOW(rows, n);
    used_before(n), SHOW(starts, n), changed_again(n), SHOW(starts, n), rounds(n), SHOW(f, n);
    differences_in_place(n), SHOW(f, n), feeds_back(n), SHOW(f, n);
    since_last_mark(n), SHOW(starts, n), SHOW(codes, n);
  }
}
