#include "solver.h"

void relax(int n, int sweeps, double heat[n][n], double next[n][n]) {
  for (int sweep = 0; sweep < sweeps; sweep += 2) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        next[i][j] = (heat[i - 1][j] + heat[i + 1][j] + heat[i][j - 1] + heat[i][j + 1]) / 4;
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        heat[i][j] = (next[i - 1][j] + next[i + 1][j] + next[i][j - 1] + next[i][j + 1]) / 4;
  }
}

double mean_square(int n, double heat[n][n]) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      sum += heat[i][j] * heat[i][j] - 1;
  return sum / n / n + 1;
}
