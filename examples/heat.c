/* Heat spreads through a plate with one hot edge, by Gauss-Seidel sweeps.
 * Every point needs the point just before it, so compilers leave this loop alone.
 * The optional argument is the number of points along a side. */
#include <stdio.h>
#include <stdlib.h>

static void relax(int n, double plate[n][n], int sweeps) {
  for (int sweep = 0; sweep < sweeps; sweep++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        plate[i][j] = (plate[i][j - 1] + plate[i][j + 1] + plate[i - 1][j] + plate[i + 1][j]) / 4;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1500;
  double(*plate)[n > 2 ? n : 1] = n > 2 ? calloc((size_t)n, sizeof *plate) : NULL;
  if (!plate) {
    fputs("usage: heat [points along a side, at least 3]\n", stderr);
    return 2;
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      plate[i][j] = i == 0 ? 100 : 20 + (i * 7 + j * 13) % 10;

  relax(n, plate, 400);

  for (int i = 0; i < n; i++) {
    double heat = 0;
    for (int j = 0; j < n; j++)
      heat += plate[i][j];
    printf("row %d holds %.17g\n", i, heat);
  }
  free(plate);
  return 0;
}
