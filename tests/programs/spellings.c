/* Contractions, tables and filters that are not written in their plainest form. */
#include "harness.h"

typedef struct {
  double re, im;
} complex_number;

static complex_number first[MAX * MAX], second[MAX * MAX], product[MAX * MAX];
static float points[MAX][MAX], gaps[MAX][MAX], weights[MAX][9][3];
static float images[4][MAX * MAX];
static short samples[MAX * MAX];
static int cost[MAX][MAX], dimension[MAX + 1];
static unsigned char picture[3 * MAX * MAX], blurred[3 * MAX * MAX];

/* Not quite a complex product, which gcc 12 fuses even under -ffp-contract=off. */
KERNEL complex_product(int n, const complex_number *a, const complex_number *b, complex_number *c) {
  for (int i = 0; i < n; i++) // fast: pack jam
    for (int j = 0; j < n; j++) {
      double re = 0, im = 0;
      for (int k = 0; k < n; k++) {
        complex_number x = a[i * n + k], y = b[k * n + j];
        re += x.re * y.re + 2 * x.im * y.im;
        im += x.re * y.im + x.im * y.re;
      }
      c[i * n + j].re = re;
      c[i * n + j].im = im;
    }
}

KERNEL distances(int n) {
  for (int i = 0; i < n; i++) // fast: pack jam
    for (int j = 0; j < n; j++) {
      gaps[i][j] = 0;
      for (int k = 0; k < n; k++) {
        float gap = points[i][k] - points[j][k];
        gaps[i][j] += gap * gap;
      }
    }
}

KERNEL nearest(int n, int count) {
  for (int p = 0; p < count; p++) { // fast: strip parallel jam
    float best = 1e9f;
    for (int c = 0; c < n; c++) {
      float sum = 0;
      for (int k = 0; k < n; k++)
        sum += images[0][p + k] * points[c][k];
      best = sum < best ? sum : best;
    }
    images[1][p] = best;
  }
}

KERNEL dilated(int n, int dilation, float **in, float **out) {
  for (int filter = 0; filter < n; filter++) // fast: vectorize jam
    for (int t = 2 * dilation; t < n; t++) {
      float sum = 0;
      for (int channel = 0; channel < 9; channel++)
        for (int k = 0; k < 3; k++)
          sum += weights[filter][channel][k] * in[channel][t - k * dilation];
      out[filter][t] = sum;
    }
}

KERNEL by_length(int n) {
  for (int length = 2; length <= n; length++) // fast: skew pipeline jam
    for (int i = 0; i <= n - length; i++) {
      int j = i + length - 1;
      cost[i][j] = 1 << 30;
      for (int k = i; k < j; k++) {
        int total = cost[i][k] + cost[k + 1][j] + dimension[i] * dimension[k + 1] * dimension[j + 1];
        if (total < cost[i][j])
          cost[i][j] = total;
      }
    }
}

KERNEL by_length_from_the_end(int n) {
  for (int span = 1; span < n; span++) // fast: skew pipeline
    for (int j = span; j < n; j++)
      for (int k = j - span; k < j; k++)
        gaps[j - span][j] += 0.001f * (gaps[j - span][k] - gaps[k + 1][j]);
}

KERNEL many_sides(int n) {
  for (int side = 0; side < n; side++) { // fast: parallel pack
    for (int k = 0; k < n; k++) {
      gaps[side][k] /= 9 + points[k][k];
      for (int i = k + 1; i < n; i++)
        gaps[side][i] -= 0.01f * points[k][i] * gaps[side][k];
    }
    for (int i = n - 1; i >= 0; i--)
      for (int k = i + 1; k < n; k++)
        gaps[side][i] -= 0.01f * points[i][k] * gaps[side][k];
  }
}

KERNEL quantized(int n, int depth, int zero, const unsigned char *a, const signed char *b) {
  for (int i = 0; i < n; i++) // fast: pack jam
    for (int j = 0; j < n; j++) {
      int sum = j;
      for (int k = 0; k < depth; k++)
        sum += (a[i * depth + k] - zero) * b[j * depth + k];
      cost[i][j] = sum >> 3;
    }
}

KERNEL of_shorts(int n, const short *a, const short *b) {
  for (int i = 0; i < n; i++) // fast: pack jam
    for (int k = 1; k < n; k++)
      for (int j = 0; j < n; j++)
        cost[i][j] += a[i * n + k] * b[k * n + j];
}

KERNEL stages(int n, int m, const float *in, float *across, float *down, float *out) {
  for (int y = 0; y < n; y++) // fast: shift fuse parallel vectorize
    for (int x = 1; x < m - 1; x++)
      across[y * m + x] = in[y * m + x - 1] + in[y * m + x + 1];
  for (int y = 2; y < n - 2; y++)
    for (int x = 0; x < m; x++) {
      float sum = 0;
      for (int k = -2; k <= 2; k++)
        sum += across[(y + k) * m + x];
      down[y * m + x] = sum;
    }
  for (int y = 1; y < n - 1; y++)
    for (int x = 1; x < m; x++)
      out[y * m + x] = down[(y - 1) * m + x] - down[(y + 1) * m + x - 1] * across[y * m + x];
}

KERNEL colours(int n, const unsigned char *in, unsigned char *out) {
  for (int y = 0; y < n; y++) // fast: parallel vectorize
    for (int x = 1; x < n - 1; x++)
      for (int c = 0; c < 3; c++) {
        int sum = 0;
        for (int k = -1; k <= 1; k++)
          sum += in[(y * n + x + k) * 3 + c];
        out[(y * n + x) * 3 + c] = sum / 3;
      }
}

int main(void) {
  float *in[MAX], *out[MAX];
  for (int row = 0; row < MAX; row++)
    in[row] = points[row], out[row] = gaps[row];
  FILL(float, weights);
  FILL(int, dimension);
  FILL(short, samples);
  FILL(float, images);
  samples[4] = -32768;
  EACH_SIZE(n) {
    FILL(double, first);
    FILL(double, second);
    FILL(float, points);
    FILL(signed char, picture);
    complex_product(n, first, second, product), SHOW(product, n);
    distances(n), SHOW(gaps, n), by_length_from_the_end(n), SHOW(gaps, n);
    dilated(n, 4, in, out), dilated(n, 1, out, out), SHOW(gaps, n);
    by_length(n), SHOW(cost, n), many_sides(n), SHOW(gaps, n);
    colours(n, picture, blurred), SHOW(blurred, n);
    for (int depth = n; depth < n + 2; depth++)
      quantized(n, depth, depth % 3 ? -7 : 32500, picture, (signed char *)blurred), SHOW(cost, n);
    of_shorts(n, samples, samples + 5), SHOW(cost, n), nearest(n, 5 * n);
    stages(2 * n, n / 2, images[0], images[1], images[2], images[3]), SHOW(images, n);
  }
}
