/* Each iteration reads and writes an element of its own, so the loop is parallel in either direction. */
#include <stdio.h>

static double x[1000];

static void add(double s) {
  for (int i = 999; i >= 0; i--)
    x[i] = x[i] + s;
}

int main(void) {
  add(2.5);
  printf("%g %g\n", x[0], x[999]);
}
