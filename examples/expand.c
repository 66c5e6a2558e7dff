/* Expansion gives each product a cell of its own, so that a parallel loop can compute them all.
 * The sum keeps its order. Partial sums on each processor would need --reassociate. */
#include <stdio.h>

static double x[10000], y[10000];

static double dot(void) {
  double sum = 0;
#pragma loopwright expand(sum) distribute(i) parallel(i@S1)
  for (int i = 9999; i >= 0; i--)
    sum = sum + x[i] * y[i];
  return sum;
}

int main(void) {
  for (int i = 0; i < 10000; i++) {
    x[i] = i * 0.1;
    y[i] = 1.0 / (i + 1);
  }
  printf("%.17g\n", dot());
  return 0;
}
