/* No element of a is both written and read. The GCD test proves it: 2 does not divide 1. */
#include <stdio.h>

static double a[400], b[100] = {7}, c[100];

static void update(void) {
  for (int i = 0; i < 100; i++) {
    a[2 * i] = b[i];
    c[i] = a[4 * i + 1];
  }
}

int main(void) {
  update();
  printf("%g %g\n", a[0], c[0]);
}
