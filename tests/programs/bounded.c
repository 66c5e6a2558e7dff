/* Values whose range follows from their form: small integers, remainders, and subscripts that are linear in a counter. */
#include "harness.h"

static short samples[MAX], turned[MAX];
static unsigned char text[MAX], key[MAX];
static int wide[MAX], keyed[MAX];
static float image[4 * MAX * MAX], rows[MAX][MAX];

KERNEL range_of_shorts(int n) {
  short low = 99, high = -99;
  for (int i = 0; i < n; i++) { // fast: vectorize
    low = samples[i] < low ? samples[i] : low;
    if (samples[i] > high)
      high = samples[i];
  }
  printf("%d %d\n", low, high);
}

/* What it keeps is not what it compares, so this is no maximum. */
KERNEL truncated(int n) {
  signed char high = -99;
  for (int i = 0; i < n; i++)
    if (wide[i] > high)
      high = wide[i];
  printf("%d\n", high);
}

KERNEL repeating_key(int n, int *to, const unsigned char *from, int length, int shift) {
  for (int i = 0; i < n; i++) // fast:
    to[i] = text[i] * 3 ^ from[(i - shift) % length];
}

KERNEL strided_window(int n, float to[][MAX], const float *from, int pitch, int step) {
  for (int i = 0; i < n; i++) // fast:
    for (int j = 0; j < n; j++)
      to[i][j] += from[(i * step + 1) * pitch + j * step];
}

KERNEL short_pairs(int n, short *restrict to, const short *from) {
  for (int i = 0; i < n / 2; i++) // fast: vectorize|parallel
    to[2 * i] = from[2 * i] * 3 - from[2 * i + 1], to[2 * i + 1] = from[2 * i] * from[2 * i + 1];
}

int main(void) {
  EACH_SIZE(n) {
    FILL(float, image);
    for (int i = 0; i < MAX; i++)
      samples[i] = next_random(), text[i] = next_random(), key[i] = next_random(), wide[i] = next_random() % 1000 - 500;
    range_of_shorts(n), truncated(n);
    short_pairs(n, turned, samples), SHOW(turned, n);
    repeating_key(n, keyed, key + 20, 7, 0), SHOW(keyed, n);
    repeating_key(n, keyed, key + 20, -7, 3), SHOW(keyed, n);
    /* The key is the end of what it writes, and then lies just behind that, where only negative remainders reach. */
    repeating_key(n, keyed, (unsigned char *)(keyed + n / 2), 5, 0), SHOW(keyed, n);
    repeating_key(n, keyed + 1, (unsigned char *)(keyed + 1 + n), 4, n), SHOW(keyed, n);
    strided_window(n, rows, image, MAX, 2), SHOW(rows, n);
    strided_window(n, rows, image + 2 * MAX * MAX, MAX, -1), SHOW(rows, n);
    /* It walks backward into what it writes. */
    strided_window(n, (float (*)[MAX])image, image + (n + 3) * MAX, MAX, -1), SHOW(image, n);
  }
}
