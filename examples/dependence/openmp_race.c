/* The directive lacks `reduction(+ : sum)`. Under -fopenmp the threads lose one another's additions. */
#include <stdio.h>

static double total(int n, const double *x) {
  double sum = 0;
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    sum += x[i];
  return sum;
}

int main(void) {
  double x[] = {1, 2, 3};
  printf("%g\n", total(3, x));
}
