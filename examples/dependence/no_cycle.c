/* The first statement reads what the second wrote one iteration before, but nothing leads back.
   Shifted by one, with the first S1 and the last S2 peeled, the 99 iterations between are parallel. */
#include <stdio.h>

static double A[100], B[101] = {1}, C[100] = {2}, D[100] = {3};

static void as_written(void) {
  for (int i = 0; i < 100; i++) {
    A[i] = A[i] + B[i];
    B[i + 1] = C[i] + D[i];
  }
}

static void shifted(void) {
  A[0] = A[0] + B[0];
  for (int i = 0; i < 99; i++) {
    B[i + 1] = C[i] + D[i];
    A[i + 1] = A[i + 1] + B[i + 1];
  }
  B[100] = C[99] + D[99];
}

int main(void) {
  as_written();
  printf("%g %g\n", A[0], A[1]);
  A[0] = A[1] = B[1] = 0;
  shifted();
  printf("%g %g\n", A[0], A[1]);
}
