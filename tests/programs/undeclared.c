/* Built-in functions that no header declares. The harness would bring <math.h>. */
#include <stdio.h>

enum { N = 40000 };
static double x[N], roots[N], sizes[N];
static long rounded[N];

int main(void) {
  for (int i = 0; i < N; i++)
    x[i] = i * 1e6 + 0.5;
  for (int i = 0; i < N; i++) // left: calls `__builtin_cbrt`
    roots[i] = __builtin_cbrt(x[i]) * 3;
  for (int i = 0; i < N; i++) // left: calls `__builtin_lround`
    rounded[i] = __builtin_lround(x[i]) / 3;
  for (int i = 0; i < N; i++) // fast: vectorize
    sizes[i] = __builtin_fabs(x[i] - 7e6) * 3;
  for (int i = 0; i < N; i += 997)
    printf("%a %ld %a\n", roots[i], rounded[i], sizes[i]);
}
