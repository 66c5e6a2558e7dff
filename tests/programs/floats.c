/* Floats among doubles, and library functions in lanes, on ordinary values and on all the odd ones. */
#include "harness.h"

static float f[MAX], g[MAX], out[MAX];
static double x[MAX], whole[MAX];

KERNEL exact_constants(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] = fabs(f[i]) > 0.25 ? f[i] / 3.0 : g[i] < -0.0 ? 1.5 : sqrt(g[i]);
}

KERNEL inexact_constants(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] = f[i] <= 0.1 ? f[i] * 0.1 : g[i] * 3.0 + 1.0;
}

KERNEL clamps(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] = fminf(fmaxf(f[i], -0.5f), g[i] + 0.75f);
}

KERNEL rounds(int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    out[i] = floorf(f[i]);
    if (x[i] != 1)
      whole[i] = ceil(x[i]) * 16 + trunc(x[i] * 0.5) + rint(x[i]) * 256 + nearbyint(x[i] * 2) * 4096;
  }
}

static float odd_or_plain(void) {
  static const float odd[] = {0.0f, -0.0f, 0.1f, 0.25f, -1, 1e-42f, 3e38f, INFINITY, -INFINITY, NAN};
  return next_random() % 8 ? (float)(next_random() % 4001) / 500 - 4 : odd[next_random() % COUNT(odd)];
}

/* A NaN's sign is the compiler's choice. */
static void show(int n) {
  for (int i = 0; i < MAX; i++)
    out[i] = isnan(out[i]) ? 77 : out[i], whole[i] = isnan(whole[i]) ? 77 : whole[i];
  SHOW(out, n), SHOW(whole, n);
}

int main(void) {
  EACH_SIZE(n) {
    for (int i = 0; i < MAX; i++)
      f[i] = odd_or_plain(), g[i] = odd_or_plain(), x[i] = odd_or_plain();
    exact_constants(n), show(n), inexact_constants(n), show(n), clamps(n), show(n), rounds(n), show(n);
  }
}
