/* Heat spreads over a plate from one edge. The tutorial builds, compares and profiles this project. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "solver.h"

enum { side = 700 };
static double heat[side][side], next[side][side];

int main(int argc, char **argv) {
  const long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 300;
  struct timespec began, ended;
  clock_gettime(CLOCK_MONOTONIC, &began);
  for (int i = 0; i < side; i++)
    for (int j = 0; j < side; j++)
      heat[i][j] = next[i][j] = i == 0 ? 100 : 20 + (i + j) % 7;
  double level = 0;
  for (long round = 0; round < rounds; round++) {
    relax(side, 10, heat, next);
    level = sqrt(mean_square(side, heat));
  }
  clock_gettime(CLOCK_MONOTONIC, &ended);
  printf("level %.17g\n", level);
  printf("elapsed %.6f s\n", (double)(ended.tv_sec - began.tv_sec) + (double)(ended.tv_nsec - began.tv_nsec) / 1e9);
  FILE *file = fopen("plate.dat", "wb");
  if (!file)
    return 1;
  const size_t written = fwrite(heat, sizeof heat, 1, file);
  return fclose(file) != 0 || written != 1;
}
