/* Stencils that are tiled in time. */
#include "harness.h"

static double u[MAX][MAX], v[MAX][MAX], line[9000], next[9000];
static float box[40][40][40], other[40][40][40];

KERNEL on_a_line(int steps, int n) {
  for (int t = 0; t < steps; t++) { // fast: affine tile pipeline vectorize
    for (int i = 2; i < n - 2; i++)
      next[i] = (line[i - 2] + line[i] + line[i + 2]) / 3;
    for (int i = 2; i < n - 2; i++)
      line[i] = next[i];
  }
}

KERNEL with_a_source(int steps, int n) {
  for (int t = 0; t < steps; t++) { // fast: affine tile pipeline vectorize
    for (int j = 0; j < n; j++)
      u[0][j] = line[t];
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        v[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = 0.5 * (u[i][j] + v[i][j]);
  }
}

KERNEL in_place(int steps, int n) {
  for (int t = 0; t < steps; t++) // fast: affine tile pipeline skew vectorize|jam
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = (u[i - 1][j + 1] + u[i][j - 1] + u[i][j] + u[i + 1][j - 1]) / 4;
}

KERNEL in_a_box(int steps, int n) {
  for (int t = 0; t < steps; t++) { // fast: affine tile pipeline vectorize
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          other[i][j][k] = (box[i - 1][j][k] + box[i][j + 1][k] + box[i][j][k - 1]) * 0.3f;
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          box[i][j][k] = (other[i + 1][j][k] + other[i][j - 1][k] + other[i][j][k + 1]) * 0.35f;
  }
}

/* The two differences could start at different times, but belong together. */
KERNEL with_temporaries(int steps, int n) {
  for (int t = 0; t < steps; t++) { // fast: affine tile pipeline vectorize
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        v[i][j] = 0.4 * (u[i + 1][j] + u[i][j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        double behind = v[i - 1][j] - v[i][j - 1], ahead = v[i + 1][j] - v[i][j + 1];
        u[i][j] = 0.1 * (behind + behind + ahead + ahead);
      }
  }
}

int main(void) {
  FILL(double, u);
  FILL(double, line);
  FILL(float, box);
  EACH_SIZE(n) {
    on_a_line(n, 44 * n), SHOW(line, n), SHOW(next, n);
    with_a_source(n / 4 + 1, n), SHOW(u, n), SHOW(v, n);
    with_temporaries(n / 4 + 1, n), SHOW(u, n);
    in_place(n / 4 + 1, n), SHOW(u, n);
    in_a_box(n / 10 + 1, n % 41), SHOW(box, n), SHOW(other, n);
  }
}
