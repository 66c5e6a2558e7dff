/* Time loops in which buffers change places. */
#include "harness.h"

static double a[MAX * MAX], b[MAX * MAX], c[MAX * MAX], d[MAX * MAX], pair[2][MAX * MAX];
static double *rows[MAX], *other[MAX];

#define INSIDE(i, n) for (int i = 1; i < n - 1; i++)

static void smooth(int n, double *out, const double *in) {
  INSIDE(i, n) out[i] = (in[i - 1] + in[i] + in[i + 1]) / 3;
}

static void exchange(double **first, double **second) {
  void *was = *first;
  *first = *second, *second = was;
}

KERNEL three_way(int steps, int n, double *past, double *now, double *next) {
  double *was = 0;
  int t;
  for (t = 1; t <= steps; t++) { // fast: tile
    INSIDE(i, n) next[i] = 2 * now[i] - past[i] + 0.1 * (now[i - 1] - 2 * now[i] + now[i + 1]) + t;
    was = past, past = now, now = next, next = was;
  }
  printf("%d %d %d %d %d\n", t, past == a, now == a, next == a, was == a);
}

KERNEL two_fields(int steps, int n, double *u, double *u_next, double *v, double *v_next) {
  while (steps--) { // fast: tile
    INSIDE(i, n) {
      u_next[i] = 0.5 * u[i] + 0.2 * (v[i - 1] - v[i + 1]);
      v_next[i] = 0.5 * v[i] + 0.2 * (u[i - 1] - u[i + 1]);
    }
    exchange(&u, &u_next), exchange(&v, &v_next);
  }
  printf("%d %d %d\n", steps, u == a, v == c);
}

KERNEL row_tables(int steps, int n, double **now, double **next) {
  int t = 0;
  while (t < steps) { // fast: tile
    INSIDE(i, n) INSIDE(j, n) next[i][j] = (now[i - 1][j] + now[i + 1][j] + now[i][j + 1]) / 3;
    double **was = now;
    now = next, next = was;
    t += 1;
  }
}

KERNEL variable_rows(int steps, int n, int m, double (*now)[n], double (*next)[m]) {
  for (int t = 0; t < steps; t++) { // original: have one length
    INSIDE(i, n) INSIDE(j, n) next[i][j] = (now[i - 1][j] + now[i][j + 1]) / 2;
    double (*was)[n] = now;
    now = (void *)next, next = (void *)was;
  }
}

struct grid {
  int n;
  double *now, *next;
};

KERNEL members(int steps, struct grid *g) {
  for (int t = 0; t < steps; t++) { // fast: tile
    smooth(g->n, g->next, g->now);
    exchange(&g->now, &g->next);
  }
}

KERNEL by_parity(int steps, int n) {
  for (int t = 1; t < steps; t++) // fast: tile
    INSIDE(i, n) pair[t % 2][i] = (pair[(t - 1) % 2][i - 1] + pair[(t + 1) & 1][i + 1]) / 2;
}

KERNEL chosen(int steps, int n) {
  for (int t = 0; t < steps; t++) { // fast: tile
    double *from = t % 2 ? a : b;
    if (t & 1)
      smooth(n, b, from);
    else
      smooth(n, a, from);
  }
}

KERNEL toggled(int steps, int n, double **buffers) {
  int now = 1;
  for (int t = 0; t < steps; t++) { // fast: tile
    int next = 1 - now;
    smooth(n, buffers[next], buffers[now]);
    now ^= 1;
  }
  printf("%d\n", now);
}

KERNEL overlapping(int steps, int n, double *now, double *next) {
  for (int t = 0; t < steps; t++) { // original: overlap
    smooth(n, next, now);
    exchange(&now, &next);
  }
}

KERNEL sometimes(int steps, int n, double *now, double *next) {
  for (int t = 0; t < steps; t++) { // left: does not stay within one array
    INSIDE(i, n) next[i] = now[i - 1] / 2; // fast: vectorize
    if (now[1] > 0) {
      double *was = now;
      now = next, next = was;
    }
  }
}

KERNEL never_back(int steps, int n, double *now, double *next) {
  for (int t = 0; t < steps; t++) { // left: does not stay within one array
    INSIDE(i, n) next[i] = now[i - 1] / 2; // fast: vectorize
    now = next;
  }
}

/* Division rounds toward zero, so the first remainder is out of step. */
KERNEL from_below_zero(int steps, int n) {
  for (int t = 0; t < steps; t++)
    INSIDE(i, n) a[i] = a[i] / 2 + (t - 1) % 2;
}

int main(void) {
  FILL(double, a);
  FILL(double, b);
  FILL(double, c);
  FILL(double, pair);
  EACH_SIZE(n) {
    int steps = n / 2 + nth % 3 - 1, length = 44 * n;
    three_way(steps, length, a, b, c), SHOW(a, n), SHOW(b, n), SHOW(c, n);
    two_fields(n, length, a, b, c, d), SHOW(a, n), SHOW(b, n), SHOW(c, n), SHOW(d, n);
    for (int i = 0; i < n; i++)
      rows[i] = a + (n - i) * n, other[i] = b + i * n;
    row_tables(steps, n, rows, other), SHOW(a, n), SHOW(b, n);
    variable_rows(steps, n + 1, n + 1 + nth % 2, (void *)a, (void *)b), SHOW(a, n), SHOW(b, n);
    struct grid g = {length, a, b};
    members(steps, steps > 0 ? &g : 0), SHOW(a, g.now == a), SHOW(b, g.next == a);
    by_parity(steps, length), SHOW(pair, n);
    chosen(steps, length), SHOW(a, n), SHOW(b, n);
    toggled(steps, length, (double *[]){a, b}), SHOW(a, n), SHOW(b, n);
    overlapping(steps, length, a, a + n), SHOW(a, n);
    sometimes(steps, length, a, b), never_back(steps, length, b, a), SHOW(a, n), SHOW(b, n);
    from_below_zero(steps, length), SHOW(a, n);
  }
}
