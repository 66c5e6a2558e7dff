/* The three loops of a matrix product in tiles of 32. Tiling is strip mining each loop and then moving
 * the loops over blocks outward, so both functions get the same loops. */
#include <stdio.h>

static void multiply(int n, double a[n][n], double b[n][n], double c[n][n]) {
#pragma loopwright tile(i:32, j:32, k:32)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

static void multiply_step_by_step(int n, double a[n][n], double b[n][n], double c[n][n]) {
#pragma loopwright strip(i, 32) strip(j, 32) strip(k, 32) \
    interchange(i, j.block) interchange(j, k.block) interchange(i, k.block)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

int main(void) {
  enum { SIDE = 100 };
  static double a[SIDE][SIDE], b[SIDE][SIDE], c[SIDE][SIDE];
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++) {
      a[i][j] = (i * 7 + j * 13) % 10 * 0.1;
      b[i][j] = (i * 3 + j) % 7 * 0.3;
    }
  multiply(SIDE, a, b, c);
  multiply_step_by_step(SIDE, b, a, c);
  for (int i = 0; i < SIDE; i++)
    printf("%.17g %.17g\n", c[i][i], c[i][SIDE - 1 - i]);
  return 0;
}
