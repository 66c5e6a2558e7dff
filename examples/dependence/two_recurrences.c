/* Each statement reads what it wrote one iteration before, and the second also reads what the first just wrote. */
#include <stdio.h>

static double A[101] = {1}, B[101], C[100] = {2};

static void update(void) {
  for (int i = 0; i < 100; i++) {
    A[i + 1] = A[i] + C[i];
    B[i + 1] = B[i] + A[i + 1];
  }
}

int main(void) {
  update();
  printf("%g %g\n", A[100], B[100]);
}
