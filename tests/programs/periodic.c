/* Subscripts that wrap around or are mirrored at the ends of a grid. */
#include "harness.h"

static double from[MAX * MAX], to[MAX * MAX], ring[64], turned[64];

KERNEL torus(int rows, int columns, const double *u, double *v) {
  for (int i = 0; i < rows; i++) // fast: parallel vectorize
    for (int j = 0; j < columns; j++) {
      int up = (i + rows - 1) % rows, down = (i + 1) % rows;
      int left = (j - 1 + columns) % columns, right = (j + 1) % columns;
      v[i * columns + j] = u[up * columns + j] + u[down * columns + j] - u[i * columns + left] -
                           u[i * columns + right];
    }
}

KERNEL by_branches(size_t n, const double *u, double *v) {
  for (size_t i = 0; i < n; i++) // fast: parallel vectorize
    for (size_t j = 0; j < n; j++) {
      size_t up = i == 0 ? n - 1 : i - 1, right = j + 1;
      if (right >= n)
        right -= n;
      v[i * n + j] = u[up * n + right] - u[i * n + j];
    }
}

static int mirror(int at, int n) { return at < 0 ? -at : at >= n ? 2 * n - 2 - at : at; }

KERNEL mirrored(int n, const double *u, double *v) {
  for (int i = 0; i < n; i++) // fast: vectorize
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = -2; k <= 2; k++)
        sum += u[mirror(i + k, n) * n + j] - u[i * n + mirror(j + k, n)];
      v[i * n + j] = sum;
    }
}

KERNEL masked(void) {
  for (int step = 0; step < 9; step++) { // fast: vectorize
    for (unsigned i = 0; i < 64; i++)
      turned[i] = ring[(i - 1) & 63] - ring[(i + 2) % 64];
    for (int i = 0; i < 64; i++)
      ring[i] = turned[i] / 2;
  }
}

KERNEL life(int n, unsigned char *now, unsigned char *next) {
  for (int step = 0; step < 3; step++) { // fast: parallel vectorize
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        int alive = 0;
        for (int u = -1; u <= 1; u++)
          for (int v = -1; v <= 1; v++)
            if (u || v)
              alive += now[(i + u + n) % n * n + (j + v + n) % n] & 1;
        next[i * n + j] = alive == 3 || (alive == 2 && now[i * n + j]);
      }
    memcpy(now, next, (size_t)n * n);
  }
}

KERNEL in_place(int n, double *u) {
  for (int i = 0; i < n; i++) // fast: parallel
    for (int j = 0; j < n; j++)
      u[i * n + j] += u[i * n + (j + n / 2) % n];
}

KERNEL many_turns(int n, int shift, const double *u, double *v) {
  for (int i = 0; i < n; i++) // original: at most once
    for (int j = 0; j < n; j++)
      v[i * n + j] = u[i * n + (j + shift) % n];
}

int main(void) {
  EACH_SIZE(n) {
    FILL(double, from);
    FILL(double, ring);
    torus(n, n + 3, from, to);
    SHOW(to, n);
    torus(n + 2, n, from, to);
    SHOW(to, n);
    by_branches(n, from, to);
    SHOW(to, n);
    mirrored(n + 3, from, to);
    SHOW(to, n);
    masked();
    SHOW(ring, n);
    in_place(n, from);
    SHOW(from, n);
    life(n, (void *)from, (void *)to);
    SHOW(to, n);
    many_turns(n + 1, 3 * n + 4, from, to);
    SHOW(to, n);
  }
}
