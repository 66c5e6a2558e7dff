/* A loop in strips of 64, as a vector machine would run it. What is left over gets a loop of its own. */
#include <stdio.h>

static void scale(int n, double *a, double c) {
#pragma loopwright strip(i, 64)
  for (int i = 0; i < n; i++)
    a[i] = a[i] * c;
}

int main(void) {
  enum { LENGTH = 50 * 64 + 8 };
  static double a[LENGTH];
  for (int i = 0; i < LENGTH; i++)
    a[i] = i;
  scale(LENGTH, a, 0.3);
  for (int i = 0; i < LENGTH; i++)
    printf("%.17g\n", a[i]);
  return 0;
}
