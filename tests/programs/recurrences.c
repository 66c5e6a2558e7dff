/* Recurrences along rows, wavefronts and dynamic programs. */
#include "harness.h"

#define LARGER(p, q) ((p) >= (q) ? (p) : (q))

static double a[MAX][MAX], b[MAX][MAX], r[MAX][MAX];
static int table[MAX][MAX], strip[34000][5];
static signed char first[MAX], second[MAX];

KERNEL along_rows(int n) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize|jam
    for (int j = 2; j < n; j++) {
      b[i][j] = 1 / (20 + b[i][j - 1] * 0.5 + b[i][j - 2] * 0.25);
      a[i][j] = (a[i][j] - a[i][j - 1]) / (20 + b[i][j]);
    }
}

KERNEL align(int n) {
  int best = 0;
  for (int i = 1; i < n; i++) // fast: tile pipeline skew vectorize
    for (int j = 1; j < n; j++) {
      int diagonal = table[i - 1][j - 1] + (first[i] == second[j] ? 9 : -1);
      int gap = LARGER(table[i - 1][j], table[i][j - 1]) - 2;
      table[i][j] = LARGER(diagonal, gap);
      if (table[i][j] > best)
        best = table[i][j];
    }
  printf("%d\n", best);
}

/* More rows of tiles than one batch of a pipeline takes. */
KERNEL tall(int m, int n) {
  for (int i = 1; i < m; i++) // fast: tile pipeline
    for (int j = 1; j < n; j++)
      strip[i][j] = (strip[i - 1][j] + strip[i][j - 1] + i) % 1000;
}

KERNEL intervals(int n, int pitch, int table[][pitch], const signed char *first) {
  for (int i = n - 1; i >= 0; i--) // fast: tile split pipeline vectorize jam pack
    for (int j = i + 1; j < n; j++) {
      table[i][j] = LARGER(table[i][j], table[i + 1][j - 1] + (first[i] == first[j]));
      for (int k = i; k < j; k++)
        table[i][j] = LARGER(table[i][j], table[i][k] + table[k + 1][j] - 5);
    }
}

KERNEL orthogonalize(int m, int n, int pitch, double a[][pitch], double r[][pitch]) {
  for (int k = 0; k < n; k++) { // fast: strip split distribute parallel vectorize
    double square = 1;
    for (int i = 0; i < m; i++)
      square += a[i][k] * a[i][k];
    for (int j = k + 1; j < n; j++) {
      r[k][j] = 0;
      for (int i = 0; i < m; i++)
        r[k][j] += a[i][k] * a[i][j];
      for (int i = 0; i < m; i++)
        a[i][j] -= a[i][k] * r[k][j] * 0.0001;
    }
    r[k][k] = square;
  }
}

KERNEL total_of_sums(int n) {
  double total = 0;
  for (int i = 0; i < n; i++) { // fast: distribute parallel
    double sum = 0;
    for (int j = 0; j < n; j++)
      sum += a[i][j] / (20 + b[i][j]);
    total += sum * sum;
  }
  printf("%a\n", total);
}

KERNEL gradient(int m, int n) {
  double loss = 0;
  for (int i = 0; i < m; i++) { // fast: strip distribute pipeline vectorize jam
    double error = -b[0][i];
    for (int j = 0; j < n; j++)
      error += a[i][j] * b[1][j];
    loss += error * error;
    for (int j = 0; j < n; j++)
      r[0][j] += error * a[i][j];
  }
  printf("%a\n", loss);
}

KERNEL reflect(int n) {
  for (int i = 0; i < n; i++) { // fast: parallel vectorize jam
    double along = 0;
    for (int j = 0; j < n; j++)
      along += a[i][j] * b[0][j];
    for (int j = 0; j < n; j++)
      a[i][j] -= along * 0.001 * b[0][j];
  }
}

int main(void) {
  FILL(double, b);
  FILL(signed char, first);
  FILL(signed char, second);
  EACH_SIZE(n) {
    FILL(double, a);
    FILL(int, table);
    along_rows(n), SHOW(a, n), SHOW(b, n);
    total_of_sums(n);
    reflect(n), SHOW(a, n);
    gradient(MAX - n, n), SHOW(r, n);
    align(n), SHOW(table, n);
    tall(167 * n, 2 + n % 4), SHOW(strip, n);
    FILL(int, table);
    intervals(n, MAX, table, first), SHOW(table, n);
    orthogonalize(MAX - n, n, MAX, a, r), SHOW(a, n), SHOW(r, n);
  }
}
