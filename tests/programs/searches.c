/* Extremes and last values in lanes: ties, the sign of zero and NaN must come out as they do in order. */
#include "harness.h"

static float f[MAX], grid[9][MAX];
static double x[MAX];
static unsigned char bytes[MAX];

KERNEL extremes(int n, float high, float low) {
  for (int i = 0; i < n; i++) { // fast: vectorize parallel
    if (f[i] > high)
      high = f[i];
    low = -f[i] <= low ? -f[i] : low;
  }
  printf("%a %a\n", high, low);
}

KERNEL first_least(int n) {
  double best = 3;
  int where = -1;
  for (int i = n - 1; i >= 0; i--) // fast: vectorize
    if (fabs(x[i]) < best)
      best = fabs(x[i]), where = i;
  printf("%a %d\n", best, where);
}

KERNEL last_greatest(int n) {
  unsigned char best = 1;
  int where = -1;
  for (int i = 0; i < n; i++) // fast: vectorize parallel
    if (bytes[i] >= best)
      best = bytes[i], where = i;
  printf("%d %d\n", best, where);
}

KERNEL in_a_grid(int n) {
  float best = -100;
  int row = -1, column = -1;
  for (int i = 0; i < 9; i++) // fast: vectorize
    for (int j = 0; j < n; j++)
      if (grid[i][j] > best)
        best = grid[i][j], row = i, column = j;
  printf("%a %d %d\n", best, row, column);
}

KERNEL last_match(int n, int wanted) {
  int where = -1;
  double value = 0.5;
  for (int i = 0; i < n; i++) // fast: vectorize parallel
    if (bytes[i] == wanted)
      where = i, value = x[i] + i;
  printf("%d %a\n", where, value);
}

KERNEL takes_any_nan(int n) {
  float high = 0;
  for (int i = 0; i < n; i++) // fast: skim
    high = high > f[i] ? high : f[i];
  printf("%a\n", high);
}

KERNEL carries_it_along(int n) {
  float held = 0;
  for (int i = 0; i < n; i++) { // fast: vectorize
    if (bytes[i] > 2)
      held = f[i];
    grid[0][i] = held;
  }
}

int main(void) {
  static const float few[] = {-0.0f, 0.0f, -1, -2, NAN, 1};
  EACH_SIZE(n) for (unsigned kinds = 2; kinds <= COUNT(few); kinds++) {
    for (int i = 0; i < MAX; i++) {
      f[i] = few[next_random() % kinds], x[i] = few[next_random() % kinds] + 1;
      bytes[i] = (unsigned char)(next_random() % (kinds * kinds));
      grid[next_random() % 9][i] = few[next_random() % kinds];
    }
    extremes(n, -5, 5), extremes(n, NAN, -0.0f), first_least(n), last_greatest(n), in_a_grid(n);
    last_match(n, 3), last_match(n, 99), takes_any_nan(n), carries_it_along(n), SHOW(grid, n);
  }
}
