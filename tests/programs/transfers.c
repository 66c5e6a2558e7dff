/* Vectors whose elements do not simply follow each other: reversed, spaced, interleaved, looked up or masked. */
#include "harness.h"

static float a[4 * MAX], b[4 * MAX], c[MAX], points[MAX][3];
static float x[2 * MAX], y[2 * MAX];
static unsigned char rgb[3 * MAX], grey[MAX];
static int order[MAX];

KERNEL backward(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    a[i] = b[n - 1 - i] * 0.5f + c[i];
}

KERNEL shifts_up(int n) {
  for (int i = n - 1; i >= 0; i--) // fast: vectorize
    a[i + 1] = a[i] * 0.5f + b[i] * (float)i;
}

KERNEL backward_if(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    if (c[i] > -5)
      a[n - 1 - i] = b[n - 1 - i] * c[i] + b[i] * points[0][0];
}

KERNEL spaced(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    c[i] = a[2 * i + 1] / (b[3 * i] + 9) - b[4 * (n - 1 - i)] / 3 + points[i][2] / (points[i][0] + 9);
}

KERNEL complex_product(int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    float re = x[2 * i], im = x[2 * i + 1];
    y[2 * i + 1] = re * 0.25f + im * 0.5f + y[2 * i + 1] * 0.125f;
    y[2 * i] = re * 0.5f - im * 0.25f + y[2 * i] * 0.125f;
  }
}

KERNEL reads_what_it_stored(int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    a[2 * i] = (c[i] * c[i] - 3) * c[i] * 0.25f + b[i];
    a[2 * i + 1] = (a[2 * i] * 0.5f + 1) * (b[i] - 2) * 0.25f;
  }
}

KERNEL tint(int n) {
  for (int i = 0; i < n; i++) {
    rgb[3 * i] = (unsigned char)(grey[i] * 200 >> 8);
    rgb[3 * i + 1] = (unsigned char)((grey[i] + rgb[3 * i + 1]) / 2);
    rgb[3 * i + 2] = (unsigned char)(255 - grey[i]);
  }
}

KERNEL looked_up(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    c[i] = c[i] * 0.5f + b[order[i]];
}

/* Some places come up twice. */
KERNEL scattered(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    a[order[i] / 8] = b[n - 1 - i] * b[2 * n - i] + b[3 * n - i];
}

KERNEL stores_twice(int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    a[i] = b[i] + c[i];
    if (a[i] > 0)
      b[i] = c[i] / a[i];
    else
      a[i] = c[i] * 2;
  }
}

/* The arrays are as long as the loop needs, and the mask holds nowhere, everywhere or here and there. */
KERNEL short_arrays(int n, float *to, const float *from, const float *test, float limit) {
  for (int i = 0; i < n; i++) // fast: vectorize
    if (test[2 * i] > limit)
      to[i] = 1 / from[i] + to[i] * test[2 * i];
}

int main(void) {
  EACH_SIZE(n) {
    FILL(float, a);
    FILL(float, b);
    FILL(float, c);
    FILL(float, points);
    FILL(float, x);
    for (int i = 0; i < MAX; i++)
      order[i] = (int)(next_random() % MAX), grey[i] = (unsigned char)next_random();
    backward(n), SHOW(a, n), shifts_up(n), SHOW(a, n), backward_if(n), SHOW(a, n);
    spaced(n), SHOW(c, n), complex_product(n), SHOW(y, n), tint(n), SHOW(rgb, n);
    FILL(float, c);
    reads_what_it_stored(n), SHOW(a, n), scattered(n), SHOW(a, n);
    looked_up(n), stores_twice(n), SHOW(a, n), SHOW(b, n);
    for (int limit = -10; limit <= 10; limit += 10)
      short_arrays(n, a + COUNT(a) - n, c + COUNT(c) - n, b + COUNT(b) - 2 * n + (n > 0), (float)limit), SHOW(a, n);
  }
}
