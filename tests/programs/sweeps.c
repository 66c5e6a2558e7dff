/* Sweeps that also keep a sum or a greatest change, and rows that data picks. */
#include "harness.h"

static double grid[MAX][MAX], volume[12][40][MAX], x[MAX * MAX], force[MAX], sums[8 * MAX];
static double electric[MAX][MAX], magnetic[MAX][MAX], across[MAX][MAX];
static int label[MAX], start[MAX + 1];

KERNEL relax(int n, double largest) {
  for (int i = 1; i < n; i++) // fast: pipeline vectorize|jam
    for (int j = 1; j < n; j++) {
      double next = 0.25 * (grid[i - 1][j] + grid[i][j - 1] + grid[i + 1][j] + grid[i][j + 1]);
      double change = fabs(next - grid[i][j]);
      if (change > largest)
        largest = change;
      grid[i][j] = next;
    }
  printf("%a\n", largest);
}

KERNEL relax_volume(int n, double largest) {
  for (int k = 1; k < 12; k++) // fast: pipeline vectorize|jam
    for (int i = 1; i < 40; i++)
      for (int j = 1; j < n; j++) {
        double next = (volume[k - 1][i][j] + volume[k][i - 1][j] + volume[k][i][j - 1]) / 3;
        largest = fmax(largest, fabs(next - volume[k][i][j]));
        volume[k][i][j] = next;
      }
  printf("%a\n", largest);
}

KERNEL fields(int n) {
  for (int t = 0; t < 9; t++) { // fast: pipeline vectorize
    double source = sin(t);
    electric[2][3] += source;
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        magnetic[i][j] += 0.5 * (electric[i][j + 1] - electric[i][j]);
        across[i][j] -= 0.5 * (electric[i + 1][j] - electric[i][j]);
      }
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n; j++)
        electric[i][j] += 0.5 * (magnetic[i][j] - magnetic[i][j - 1] - across[i][j] + across[i - 1][j]);
  }
}

KERNEL costly_terms(int n) {
  double total = 0;
  for (int i = 0; i < n; i++) // fast: strip distribute parallel
    total += sqrt(x[i] + 8) / (x[i] * x[i] + 1);
  printf("%a %d\n", total, errno);
}

KERNEL pairs(int n) {
  double energy = 0;
  for (int i = 0; i < n; i++) // fast: strip|skim distribute|skim vectorize|skim
    for (int j = i + 1; j < n; j++) {
      double dx = x[i] - x[j], dy = x[n + i] - x[n + j], dz = x[2 * n + i] - x[2 * n + j];
      double square = dx * dx + dy * dy + dz * dz;
      if (square < 40) {
        force[i] += dx / square;
        force[j] -= dx / square;
        energy += square;
      }
    }
  printf("%a\n", energy);
}

KERNEL by_label(int n, double *totals, const double *rows) {
  for (int i = 0; i < n; i++) // fast: vectorize
    for (int j = 0; j < n; j++)
      totals[label[i] * n + j] += rows[i * n + j];
}

KERNEL sparse_times_dense(int n, double *out, const double *dense) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int p = start[i]; p < start[i + 1]; p++)
        sum += force[p] * dense[label[p] * n + j];
      out[i * n + j] = sum;
    }
}

KERNEL several_scratch_arrays(int n) {
  double squares[9], cubes[9];
  for (int i = 0; i < n; i++) { // fast: parallel
    for (int k = 0; k < 9; k++)
      squares[k] = grid[i][k] * grid[i][k];
    for (int k = 0; k < 9; k++)
      cubes[k] = squares[8 - k] * grid[i][k];
    force[i] = cubes[0] - cubes[8] * squares[4];
  }
}

KERNEL alternating_lines(int n, int steps) {
  for (int t = 0; t < steps; t++) { // fast: parallel vectorize
    for (int i = 0; i < n; i++) {
      across[i][0] = 1;
      for (int j = 1; j < n; j++)
        across[i][j] = grid[j][i] + 0.5 * across[i][j - 1];
      for (int j = n - 1; j > 0; j--)
        magnetic[j][i] = across[i][j] - across[i][j - 1];
    }
    for (int i = 1; i < n; i++) {
      across[i][2] = t;
      for (int j = 3; j < n; j++)
        across[i][j] = magnetic[i][j] - 0.25 * across[i][j - 1];
      for (int j = 2; j < n; j++)
        grid[i][j] = across[i][j];
    }
  }
}

KERNEL between_two_sweeps(int n) {
  int total = 0, scale = 0;
  for (int k = 1; k < n; k++) { // fast: vectorize
    for (int i = 0; i < n; i++)
      total += label[i] * k;
    scale = total % 7;
    for (int i = 0; i < n; i++)
      force[i] += label[i] * scale;
  }
}

int main(void) {
  for (int i = 0; i < MAX; i++)
    label[i] = (int)(next_random() % 8), start[i + 1] = i / 3 * 3;
  EACH_SIZE(n) {
    FILL(double, grid);
    FILL(double, volume);
    FILL(double, x);
    volume[11][39][2] = grid[5][n] = NAN;
    relax(n, -0.0), relax(n, NAN), SHOW(force, n), relax_volume(n, NAN), relax_volume(n, 0);
    FILL(double, grid);
    relax(n, 0), SHOW(grid, n), fields(n), SHOW(electric, n), costly_terms(n * n);
    pairs(n), SHOW(force, n), by_label(n, sums, x), SHOW(sums, n);
    sparse_times_dense(n, x, sums), SHOW(x, n), several_scratch_arrays(n), SHOW(force, n);
    between_two_sweeps(n), SHOW(force, n), alternating_lines(n, n % 4), SHOW(across, n), SHOW(grid, n);
  }
}
