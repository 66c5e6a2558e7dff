/* A reduction. Expanding the scalar splits off a parallel loop of products. The sum that is left can be
   shared out only if it may be regrouped, which --reassociate allows. */
#include <stdio.h>

static double x[10000] = {2, 3}, y[10000] = {5, 7}, products[10000];

static double as_written(void) {
  double sum = 0;
  for (int i = 9999; i >= 0; i--)
    sum = sum + x[i] * y[i];
  return sum;
}

static double expanded(void) {
  double sum = 0;
  for (int i = 9999; i >= 0; i--)
    products[i] = x[i] * y[i];
  for (int i = 9999; i >= 0; i--)
    sum = sum + products[i];
  return sum;
}

int main(void) {
  printf("%g\n", as_written());
  printf("%g\n", expanded());
}
