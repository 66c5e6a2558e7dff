/* Filters with windows that slide, padding by tests, and tables that are filled cell by cell. */
#include "harness.h"

#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))

static float in[8 * MAX * MAX], weights[9 * MAX * 8], out[MAX * MAX * 8];
static double grid[MAX][MAX], flat[MAX * MAX], other[MAX * MAX];
static int table[MAX + 1][MAX + 1], row[12 * MAX], weight[MAX];
static signed char text[12 * MAX];

KERNEL sliding(int n, int radius) {
  for (int y = 0; y < n; y++) // fast: skew vectorize
    for (int x = 0; x < n; x++) {
      float sum = 0;
      for (int i = MOST(0, y - radius); i <= LEAST(n - 1, y + radius); i++)
        for (int j = MOST(0, x - radius); j <= LEAST(n - 1, x + radius); j++)
          sum += in[i * n + j];
      out[y * n + x] = sum;
    }
}

KERNEL padded(int filters, int channels, int n) {
  for (int f = 0; f < filters; f++) // fast: vectorize jam
    for (int y = 0; y < n; y++)
      for (int x = 0; x < n; x++) {
        float sum = 0;
        for (int c = 0; c < channels; c++)
          for (int i = -1; i <= 1; i++)
            for (int j = -1; j <= 1; j++) {
              if (y + i < 0 || y + i >= n || x + j < 0 || x + j >= n)
                continue;
              sum += in[(c * n + y + i) * n + x + j] * weights[(f * channels + c) * 9 + 3 * i + j + 4];
            }
        out[(f * n + y) * n + x] = sum;
      }
}

KERNEL strided(int n, int stride, int depth, float from[][depth], float by[][depth][n]) {
  for (int t = 0; t < n; t++) // fast: parallel vectorize
    for (int f = 0; f < n; f++) {
      float sum = 0;
      for (int k = 0; k < 3; k++)
        if (t * stride + k - 1 >= 0 && t * stride + k - 1 < n)
          for (int c = 0; c < depth; c++)
            sum += from[t * stride + k - 1][c] * by[k][c][f];
      out[t * n + f] = sum;
    }
}

KERNEL common_subsequence(int n) {
  for (int i = 1; i <= n; i++) // fast: pipeline skew vectorize
    for (int j = 1; j <= n; j++)
      if (text[i] == text[MAX + j])
        table[i][j] = table[i - 1][j - 1] + 1;
      else
        table[i][j] = MOST(table[i - 1][j], table[i][j - 1]);
}

KERNEL one_row(int n, int m) {
  for (int i = 1; i <= n; i++) { // fast: tile pipeline
    int corner = row[0];
    row[0] = i;
    for (int j = 1; j <= m; j++) {
      int above = row[j];
      row[j] = LEAST(LEAST(above, row[j - 1]) + 1, corner + (text[i] != text[j]));
      corner = above;
    }
  }
}

KERNEL knapsack(int n, int *best) {
  for (int i = 0; i < n; i++)
    for (int room = 3 * n; room >= weight[i]; room--) // fast: vectorize
      best[room] = MOST(best[room], best[room - weight[i]] + i);
}

static struct {
  int mass, volume;
} items[9];

KERNEL knapsack_of_two(int n) {
  for (int k = 0; k < 9; k++)
    for (int m = n; m >= items[k].mass; m--) // fast: vectorize
      for (int v = n; v >= items[k].volume; v--)
        table[m][v] = MOST(table[m][v], table[m - items[k].mass][v - items[k].volume] + k);
}

KERNEL red_and_black(int n, int pitch, double grid[][pitch]) {
  for (int t = 0; t < n / 4; t++) // fast: tile pipeline
    for (int colour = 0; colour < 2; colour++)
      for (int i = 1; i < n; i++)
        for (int j = 1 + (i + colour) % 2; j < n; j += 2)
          grid[i][j] = 0.25 * (grid[i - 1][j] + grid[i + 1][j] + grid[i][j - 1] + grid[i][j + 1]);
}

KERNEL blocked_by_hand(int n, double *c, const double *a) {
  for (int ii = 0; ii < n; ii += 24) // fast: vectorize jam
    for (int kk = 1; kk < n; kk += 40)
      for (int i = ii; i < LEAST(ii + 24, n); i++)
        for (int k = kk; k < LEAST(kk + 40, n); k++)
          for (int j = 0; j < n; j++)
            c[i * n + j] += a[i * n + k] * a[k * n + j];
}

KERNEL with_a_source(int n, int source, double *u, double *v) {
  for (int t = 0; t < 5; t++) { // fast: vectorize
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n; j++)
        v[i * n + j] = 0.5 * (u[(i - 1) * n + j] + u[i * n + j - 1]);
    v[source] += t;
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n; j++)
        u[i * n + j] = v[i * n + j];
  }
}

KERNEL by_rows_and_whole(int n, int total, double *u, double *v) {
  for (int t = 0; t < 3; t++) { // left: as a whole
    for (int i = 1; i < n; i++) // fast: vectorize
      for (int j = 0; j < n; j++)
        v[i * n + j] = u[(i - 1) * n + j];
    for (int at = 0; at < total; at++)
      u[at] -= v[at];
  }
}

KERNEL copied_whole(int n, int m, double *u, double *v) {
  for (int t = 0; t < 9; t++) { // fast: tile pipeline vectorize
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < m; j++)
        v[i * m + j] = 0.5 * (u[(i + 1) * m + j] + u[i * m + j - 1]);
    memcpy(u, v, sizeof *u * n * m);
  }
}

KERNEL by_components(int n, double (*at)[3], double (*pull)[3]) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    for (int j = 0; j < n; j++) {
      if (j == i)
        continue;
      double gap[3], square = 1;
      for (int d = 0; d < 3; d++) {
        gap[d] = at[j][d] - at[i][d];
        square += gap[d] * gap[d];
      }
      for (int d = 0; d < 3; d++)
        pull[i][d] += gap[d] / square;
    }
}

KERNEL batched(int n, float *c, const float *a) {
  for (int b = 0; b < 8; b++) // fast: parallel pack jam
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++)
          c[(b * n + i) * n + j] += a[(b * n + i) * n + k] * a[(b * n + k) * n + j];
}

KERNEL eroded(int n, unsigned char *to, const unsigned char *from) {
  for (int i = 2; i < n - 2; i++) // fast: parallel vectorize
    for (int j = 2; j < n - 2; j++) {
      unsigned char least = 255;
      for (int u = -2; u <= 2; u++)
        for (int v = -2; v <= 2; v++)
          if (from[(i + u) * n + j + v] < least)
            least = from[(i + u) * n + j + v];
      to[i * n + j] = least;
    }
}

KERNEL with_zero_borders(int n, double *v, const double *u) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    for (int j = 0; j < n; j++)
      v[i * n + j] = (j > 0 ? u[i * n + j - 1] : 0) - (j == n - 1 ? 1 : u[i * n + j + 1]) + (i < 2 ? i : u[(i - 2) * n + j]);
}

KERNEL wet_columns(int n) {
  double upward[MAX];
  for (int i = 0; i < n; i++) { // fast: parallel
    if (text[i] > 2)
      continue;
    for (int k = 0; k < n; k++)
      upward[k] = grid[i][k] + (k ? 0.5 * upward[k - 1] : 0);
    for (int k = 0; k < n; k++)
      grid[i][k] = upward[n - 1 - k];
  }
}

KERNEL packed_triangle(int n, double *lower, const double *z) {
  for (int i = 0; i < n; i++) // fast: vectorize
    for (int j = 0; j <= i; j++)
      lower[i * (i + 1) / 2 + j] += z[i] * z[j];
}

int main(void) {
  FILL(float, in);
  FILL(float, weights);
  FILL(signed char, text);
  for (int i = 0; i < MAX; i++)
    weight[i] = (int)(next_random() % 20);
  for (int k = 0; k < 9; k++)
    items[k].mass = k % 3, items[k].volume = k % 4 * 3;
  EACH_SIZE(n) {
    FILL(double, grid);
    FILL(double, flat);
    sliding(n, n % 5), SHOW(out, n), padded(8, 8, n), SHOW(out, n);
    strided(n + 1, 2, 9, (void *)in, (void *)weights), SHOW(out, n);
    common_subsequence(n), SHOW(table, n), one_row(n, 11 * n), knapsack(n, row), SHOW(row, n);
    knapsack_of_two(n), SHOW(table, n), red_and_black(n, MAX, grid), wet_columns(n), SHOW(grid, n);
    blocked_by_hand(n, other, flat), with_a_source(n, n * n / 3, flat, other), SHOW(other, n);
    by_rows_and_whole(n, n * n, flat, other), packed_triangle(n, other, flat), SHOW(other, n);
    packed_triangle(n, other, other + n * n / 2), SHOW(other, n);
    copied_whole(n, n + 2, flat, other), copied_whole(-2, -n, flat, other), SHOW(flat, n);
    by_components(n, (void *)flat, (void *)other), SHOW(other, n), batched(n, out, in), SHOW(out, n);
    eroded(n, (void *)out, (void *)in), SHOW(out, n), with_zero_borders(n, other, flat), SHOW(other, n);
  }
}
