/* Loops that the optimizer rewrites before it looks at them. The verdict is about the user's own. */
#include <string.h>

#define AT(i, j) a[(i) * n + (j)]
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef struct { double x, y; } Point;

void handed_on(int n, double *a, double *b) {
  double last = 0;
  for (int i = 0; i < n; i++) { // sequential: iteration i = 1 reads last, which iteration i = 0 wrote // advice: is all
    a[i] = b[i] + last;
    last = b[i];
  }
}

void unrolled_by_hand(int n, double *a) {
  for (int i = 0; i < n; i += 2) { // parallel: no iteration touches
    a[i] = a[i] * 2;
    a[i + 1] = a[i + 1] * 2;
  }
  for (int i = 0; i < n; i += 2) { // sequential: iteration i = 2 overwrites a[2], which iteration i = 0 read
    a[i] = a[i + 2];
    a[i + 1] = a[i + 3];
  }
}

void results_unused(int n, double *a) {
  double sum = 0;
  int count = 0;
  for (int i = 0; i < n; i++) { // reduction: accumulate into sum and count
    sum += a[i];
    count++;
  }
}

void over_a_table(int n, double *restrict a, double *restrict b) {
  static const double weights[3] = {1, 2, 1};
  for (int i = 0; i < n; i++) { // parallel: // private: sum
    double sum = 0;
    for (int k = 0; k < 3; k++) // reduction: accumulate into sum
      sum += weights[k] * b[i + k];
    a[i] = sum;
  }
}

void spellings(int n, double *a, Point *p) {
  for (int i = 1; i < n; i++) // sequential: iteration i = 2, j = 0 reads AT(i - 1, j), which iteration i = 1, j = 0 wrote
    for (int j = 0; j < n; j++) // parallel:
      AT(i, j) = AT(i - 1, j) + 1;
  for (int i = 1; i < n; i++) // sequential: iteration i = 2 reads p[1].x, which iteration i = 1 wrote
    p[i].x = p[i - 1].x + p[i].y;
  for (int i = 0; i < n; i++) // parallel:
    memset(a + i * n, 0, n * sizeof *a);
}

void inductions(int n, double *a, double *b) {
  int k = 0;
  for (int i = 0; i < n; i++) { // parallel: once each computes k from the counter // assumes: a and b do not overlap
    a[k] = b[i];
    k += 2;
  }
  int j = 5;
  while (j < n) { // sequential: iteration j = 6 reads a[5], which iteration j = 5 wrote
    a[j] = a[j - 1];
    j++;
  }
  double *p = a;
  for (int i = 0; i < n; i++) // sequential: reads p, which iteration i = 0 wrote, for some data
    if (b[i] > 0)
      *p++ = b[i];
}

int packed(int n, double *a, const int *b) {
  int k = 0, all = 1;
  for (int i = 0; i < n; i++) // sequential: reads k
    for (int j = 0; j <= i; j++) // parallel: computes k
      a[k++] = b[j];
  for (int i = 0; i < n; i++) // reduction: accumulate into all
    all = all && b[i] > 0;
  return all;
}

void sizes(int n, int m, int k, unsigned long ahead, double *a) {
  for (int i = 0; i < n; i++) // sequential: reads a[1], which iteration i = 0 wrote, when k = 1
    a[i + k] = a[i];
  for (long i = 0; i < n; i++) // sequential: overwrites a[1], which iteration i = 0 read, when ahead = 1
    a[i] = a[i + ahead];
  for (int i = 0; i < n * m; i++) // sequential: iteration i = 2 reads a[2], which iteration i = 0 wrote, when n = 2
    a[i + n] = a[i];
  for (int i = 0; i < n; i += k) // sequential: iteration i = 1 reads a[1], which iteration i = 0 wrote, when k = 1
    a[i + k] = a[i];
  for (int i = 0; i < n; i++) // sequential: overwrites a[1], which iteration i = 0 read, when k = 1
    a[i] = a[i + k];
  int five = 5, ten = 2 * five;
  for (int i = 0; i < ten; i++) // parallel:
    a[i + 10] = a[i];
}

int searches(int n, double *a) {
  double best = 0, seen = 0;
  int where = 0;
  for (int i = 0; i < n; i++) // reduction: accumulate into best and where
    if (a[i] > best) {
      best = a[i];
      where = i;
    }
  for (int i = 0; i < n; i++) // reduction: accumulate into best // advice: `--reassociate`
    best = MAX(best, a[i]);
  for (int i = 0; i < n; i++) // reduction: leave their latest value in seen
    if (a[i] < 0)
      seen = a[i];
  return where + best + seen;
}

void swapped(int steps, int n, double *u, double *v) {
  for (int t = 0; t < steps; t++) { // sequential: iteration t =
    for (int i = 1; i < n - 1; i++) // parallel: // assumes: v and u do not overlap
      v[i] = u[i - 1] + u[i + 1];
    double *old = u;
    u = v;
    v = old;
  }
}

void scratch(int n, double a[][64], double *restrict row) {
  for (int i = 0; i < n; i++) { // parallel: once each has its own row // private: row
    for (int j = 0; j < 64; j++)
      row[j] = a[i][j] * 2;
    for (int j = 0; j < 64; j++)
      a[i][j] = row[63 - j];
  }
  for (int i = 0; i < n; i++) { // sequential: reads row[0] // advice: all that stands in the way
    for (int j = 0; j < 64; j++)
      a[i][j] = row[63 - j];
    for (int j = 0; j < 64; j++)
      row[j] = a[i][j] * 2;
  }
}

void chooses_by_remainder(unsigned *id) {
  for (int i = 0; i < 3000; i++) // parallel:
    id[i] = i % 3 ? i : ~0u;
}

double selects(int n, const int *valid, double *restrict x, const short *level) {
  double latest = 0;
  short peak = 0, last = 0;
  for (int i = 0; i < n; i++) // reduction: latest value in latest
    latest = valid[i] ? x[i] : latest;
  for (int i = 0; i < n; i++) // reduction: latest value in last
    last = level[i] < 0 ? last : level[i];
  for (int i = 0; i < n; i++) // reduction: accumulate into peak
    peak = level[i] > peak ? level[i] : peak;
  for (int i = 0; i < n; i++) // sequential: reads peak
    peak = valid[i] > peak ? valid[i] : peak;
  for (int i = 0; i < n; i++) // sequential: reads latest
    latest = valid[i] ? latest / 2 : latest;
  for (int i = 0; i < n; i++) // sequential: reads latest
    x[i] = latest = valid[i] ? x[i] : latest;
  return latest + peak + last;
}
