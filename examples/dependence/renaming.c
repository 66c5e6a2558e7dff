/* Flow, anti and output dependences, all within one iteration. New names remove all but the flow ones. */
#include <stdio.h>

static double X[100] = {6}, Y[100], Z[100], T[100], X1[100];

static void as_written(double c) {
  for (int i = 0; i < 100; i++) {
    Y[i] = X[i] / c;
    X[i] = X[i] + c;
    Z[i] = Y[i] + c;
    Y[i] = c - Y[i];
  }
}

static void renamed(double c) {
  for (int i = 0; i < 100; i++) {
    T[i] = X[i] / c;
    X1[i] = X[i] + c;
    Z[i] = T[i] + c;
    Y[i] = c - T[i];
  }
}

int main(void) {
  renamed(2);
  printf("%g %g %g\n", X1[0], Y[0], Z[0]);
  as_written(2);
  printf("%g %g %g\n", X[0], Y[0], Z[0]);
}
