/* Each element needs the one before it: a recurrence of distance 1. */
#include <stdio.h>

static double Y[100] = {1, 2, 3};

static void accumulate(void) {
  for (int i = 1; i < 100; i++)
    Y[i] = Y[i - 1] + Y[i];
}

int main(void) {
  accumulate();
  printf("%g %g\n", Y[1], Y[99]);
}
