/* The second statement needs the first, but only of its own iteration, so the loop is parallel. */
#include <stdio.h>

static double A[100], B[100] = {1}, C[100] = {2}, D[100], E[100] = {4};

static void update(void) {
  for (int i = 0; i < 100; i++) {
    A[i] = B[i] + C[i];
    D[i] = A[i] * E[i];
  }
}

int main(void) {
  update();
  printf("%g %g\n", A[0], D[0]);
}
