/* The nests that loopwright.tune has entries for. An entry holds a hash of its nest, so none may be edited. */
#include <stdio.h>

enum { N = 150 };

struct grid {
  int rows, columns;
  double *cells;
};

struct particle {
  double position, velocity;
};

static double a[N][N], b[N][N], c[N][N];
static struct particle particles[N * N];

static void product(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

static void swapped_buffers(int steps, int n, double (*now)[N], double (*next)[N]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        next[i][j] = (now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1]) / 4;
    double (*old)[N] = now;
    now = next;
    next = old;
  }
}

static void fused(int n, double *x, double *y, double *z) {
  for (int i = 0; i < n; i++)
    y[i] = x[i] / 3 + 1;
  for (int i = 0; i < n; i++)
    z[i] = y[i] / 7 - x[i];
}

static void members(const struct grid *force, struct particle *all, double step) {
  for (int i = 0; i < force->rows; i++)
    for (int j = 0; j < force->columns; j++) {
      struct particle *one = &all[i * force->columns + j];
      one->velocity += force->cells[i * force->columns + j] / 3;
      one->position += one->velocity * step;
    }
}

static void walking_pointers(int n, const double *from, double *to) {
  while (n--)
    *to++ += *from++ / 3;
}

static void accumulator(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i][k] * c[k][j];
      b[i][j] = sum / N;
    }
}

static void show(const void *data, size_t size) {
  const volatile unsigned char *bytes = data;
  unsigned long hash = 0;
  for (size_t i = 0; i < size; i++)
    hash = hash * 1099511628211U + bytes[i];
  printf("%lx\n", hash);
}

int main(int count, char **words) {
  const int n = N - count;
  struct grid force = {n, n, a[0]};
  (void)words;
  for (volatile int i = 0; i < N * N; i++) {
    a[i / N][i % N] = i % 17 / 7.0;
    b[i / N][i % N] = i % 23 / 9.0;
  }
  product(n);
  show(c, sizeof c);
  swapped_buffers(21 * count, n, a, b);
  show(b, sizeof b);
  fused(n * n, a[0], b[0], c[0]);
  show(c, sizeof c);
  members(&force, particles, 0.1);
  show(particles, sizeof particles);
  walking_pointers(n * n, b[0], a[0]);
  show(a, sizeof a);
  accumulator(n);
  show(b, sizeof b);
  return 0;
}
