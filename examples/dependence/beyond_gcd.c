/* Two loops whose equations have integer solutions, so that the GCD test proves nothing. Both are parallel. */
#include <stdio.h>

static double a[30] = {[20] = 4}, b[10][11] = {{0, 7}};

/* The solutions lie outside the bounds, which Banerjee's test sees. */
static void apart(void) {
  for (int i = 0; i < 10; i++)
    a[i] = a[i + 20];
}

/* Each subscript has solutions, but no pair of iterations solves both. That takes the exact test. */
static void coupled(void) {
  for (int i = 0; i < 10; i++)
    b[i][i] = b[i][i + 1];
}

int main(void) {
  apart();
  coupled();
  printf("%g %g\n", a[0], b[0][0]);
}
