/* Elements that pass a test are packed, or unpacked. Nothing past the last of them may be stored to. */
#include "harness.h"

static float f[MAX], kept[MAX], grid[7][MAX], flat[7 * MAX];
static double x[MAX], y[MAX];
static int keys[MAX], places[MAX];
static char text[MAX], letters[MAX];

KERNEL positive(float *out, const float *in, int n) {
  int count = 0;
  for (int i = 0; i < n; i++) // fast: vectorize
    if (in[i] > 0)
      out[count++] = in[i] * 2;
  printf("%d\n", count);
}

KERNEL two_columns(double *values, int *where, const double *in, size_t n) {
  size_t count = 0;
  int total = 0;
  for (size_t i = 0; i < n; i++) { // fast: vectorize|skim
    if (in[i] <= 0)
      continue;
    values[count] = in[i];
    where[count] = (int)i;
    total += keys[i];
    count++;
  }
  printf("%zu %d\n", count, total);
}

KERNEL through_a_pointer(char *out, const char *in, int n) {
  for (int i = 0; i < n; i++) // fast: vectorize|skim
    if (in[i] > 0)
      *out++ = in[i];
  *out = 0;
}

KERNEL in_place(int *a, unsigned n, unsigned count) {
  for (unsigned i = 0; i < n; i++) // fast: vectorize
    if (a[i] > 0)
      a[count++] = a[i];
  printf("%u\n", count);
}

KERNEL ahead_of_itself(int *a, int n, int count) {
  for (int i = 0; i < n; i++) // original: run ahead
    if (a[i] > 0)
      a[count++] = a[i] + 1;
}

KERNEL onto_its_input(float *out, const float *in, int n) {
  int count = 0;
  for (int i = 0; i < n; i++) // original: overlap
    if (in[i] > 0)
      out[count++] = in[i] - 3;
}

KERNEL unpack(float *to, const float *from, int n) {
  int last = -1;
  for (int i = 0; i < n; i++) // fast: vectorize
    if (to[i] > 0) {
      last++;
      to[i] = 1 / from[last];
    }
  printf("%d\n", last);
}

KERNEL unpack_doubles(int n) {
  int next = 0;
  for (int i = 0; i < n; i++) // fast: vectorize
    if (x[i] > 0)
      x[i] += y[next++];
}

KERNEL row_by_row(int n) {
  int count = 0;
  for (int i = 0; i < 7; i++) // fast: vectorize
    for (int j = 0; j < n; j++)
      if (grid[i][j] > 0)
        flat[count++] = grid[i][j];
  printf("%d\n", count);
}

KERNEL chosen_columns(int n, int rows) {
  for (int j = 0; j < n; j++) // fast: vectorize
    if (f[j] > 0)
      for (int i = 1; i < rows; i++)
        grid[i][j] += grid[i - 1][j] / f[j];
}

KERNEL ranks(int n) {
  int count = 0;
  for (int i = 0; i < n; i++) { // fast: vectorize
    places[i] = count;
    if (f[i] > 0)
      count += 2;
  }
}

int main(void) {
  EACH_SIZE(n) for (int bias = -9; bias <= 9; bias += 6) {
    FILL(float, f);
    FILL(float, kept);
    FILL(float, grid);
    FILL(double, x);
    FILL(double, y);
    FILL(int, keys);
    for (int i = 0; i < MAX; i++) {
      f[i] += bias, x[i] += bias, keys[i] += bias, grid[i % 7][i] += bias;
      text[i] = (char)(keys[i] > 0 ? keys[i] : 0);
    }
    ranks(n), SHOW(places, n), row_by_row(n), SHOW(flat, n);
    chosen_columns(n, 7), SHOW(grid, n);
    positive(kept, f, n), SHOW(kept, n), two_columns(y, places, x, n), SHOW(y, n), SHOW(places, n);
    through_a_pointer(letters, text, n), SHOW(letters, n);
    feclearexcept(FE_ALL_EXCEPT);
    unpack(f, kept, n), SHOW(f, fetestexcept(FE_ALL_EXCEPT)), unpack_doubles(n), SHOW(x, n);
    in_place(keys, n, 0), SHOW(keys, n), ahead_of_itself(keys, n, 3), SHOW(keys, n);
    onto_its_input(f + 2, f, n), SHOW(f, n);
  }
}
