/* Both loops carry a dependence, at distances (1, 0) and (0, 1). Skewing j by i and interchanging the two
 * gives one diagonal at a time, and the points of a diagonal are independent. */
#include <stdio.h>

static void sweep(int n, int m, double a[n + 1][m + 1]) {
#pragma loopwright skew(j, i, 1) interchange(i, j) parallel(i)
  for (int i = 2; i <= n - 1; i++)
    for (int j = 2; j <= m - 1; j++)
      a[i][j] = a[i - 1][j] + a[i][j - 1] + a[i + 1][j] + a[i][j + 1];
}

int main(void) {
  enum { ROWS = 120, COLUMNS = 150 };
  static double a[ROWS + 1][COLUMNS + 1];
  for (int i = 0; i <= ROWS; i++)
    for (int j = 0; j <= COLUMNS; j++)
      a[i][j] = (i * 7 + j * 13) % 10 * 0.1;
  sweep(ROWS, COLUMNS, a);
  for (int i = 2; i < ROWS; i++)
    printf("%.17g\n", a[i][COLUMNS - 1]);
  return 0;
}
