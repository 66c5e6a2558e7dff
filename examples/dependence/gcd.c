/* The write reaches odd elements and the read even ones. The GCD test proves it: 2 does not divide -3. */
#include <stdio.h>

static double X[204];

static void update(void) {
  for (int i = 1; i <= 100; i++)
    X[2 * i + 3] = X[2 * i] + 50;
}

int main(void) {
  update();
  printf("%g %g\n", X[5], X[203]);
}
