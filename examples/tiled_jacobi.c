/* A five-point Jacobi sweep in 4 x 4 blocks, whatever the size of the grid. Tiling is strip mining each
 * loop and then moving the loops over blocks outward, so both functions get the same loops. */
#include <stdio.h>

static void sweep(int n, double old[n][n], double next[n][n]) {
#pragma loopwright partition(i:4, j:4) parallel(i.block)
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      next[i][j] = (old[i][j] + old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) / 5;
}

static void sweep_step_by_step(int n, double old[n][n], double next[n][n]) {
#pragma loopwright partition(i:4) partition(j:4) interchange(i, j.block) parallel(i.block)
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      next[i][j] = (old[i][j] + old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) / 5;
}

int main(void) {
  enum { SIDE = 201 };
  static double even[SIDE][SIDE], odd[SIDE][SIDE];
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++)
      even[i][j] = odd[i][j] = (i * 7 + j * 13) % 10;
  for (int round = 0; round < 10; round++) {
    sweep(SIDE, even, odd);
    sweep_step_by_step(SIDE, odd, even);
  }
  for (int i = 0; i < SIDE; i++)
    printf("%.17g %.17g\n", even[i][i], even[i][SIDE - 1 - i]);
  return 0;
}
