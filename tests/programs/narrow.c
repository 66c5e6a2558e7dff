/* Code on 8- and 16-bit data, with values at the ends of their types: some fits narrow lanes, some only seems to. */
#include <stdint.h>

#include "harness.h"

static uint8_t u[MAX], v[MAX], out[MAX], table[256];
static int8_t s[MAX];
static int16_t sound[MAX], mixed[MAX];
static uint16_t wide[MAX];

KERNEL bytes(int n, int key) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    int gap = u[i] > v[i] ? u[i] - v[i] : ~v[i];
    out[i] = (uint8_t)(gap ^ key);
  }
}

KERNEL average(int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    int sum = u[i] + v[i];
    out[i] = (uint8_t)((sum + 1) >> 1);
  }
}

KERNEL rounded_mean(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] = (uint8_t)((u[i] + out[i] + 1) >> 1);
}

KERNEL distance(int n) {
  int sum = -5000;
  for (int i = 0; i < n; i++) // fast: vectorize
    sum += abs(u[i] - v[i]);
  printf("%d\n", sum);
}

KERNEL blend(int n, uint8_t alpha) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    int scaled = u[i] * alpha / 255;
    out[i] = (uint8_t)(scaled + v[i] % 7);
  }
}

KERNEL gradient(int n, int threshold) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    int across = 2 * (u[i + 2] - u[i]), down = s[i] - v[i + 1];
    int size = abs(across) + abs(down);
    if (down < -100)
      size = -size / 3;
    out[i] = (uint8_t)(size < threshold ? 0 : size > 255 ? 255 : size);
  }
}

KERNEL unsigned_threshold(int n, unsigned threshold) {
  for (int i = 0; i < n; i++) // fast: vectorize
    if (u[i] >= threshold || (unsigned)s[i] > threshold)
      out[i] = (uint8_t)(out[i] + (s[i] < 0));
}

KERNEL marks(int n, unsigned threshold) {
  for (int i = 0; i < n; i++) // fast: vectorize
    if (u[i] >= threshold && !(v[i] & 4))
      out[i] = (uint8_t)(out[i] + (s[i] < 0));
}

KERNEL recast(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    if (v[i])
      mixed[i] = (int16_t)(((int8_t)(u[i] + v[i]) >> 2) + ((uint8_t)(s[i] * 3) << 3) +
                           (sound[i] >> 3) - wide[i] / 5);
}

KERNEL needs_more_bits(int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    int sum = sound[i] + wide[i];
    if (v[i])
      mixed[i] = (int16_t)(sum > 32767 ? 32767 : sum / 2);
  }
}

KERNEL least_has_no_opposite(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    if (v[i])
      wide[i] = (uint16_t)(abs(sound[i]) >> 1);
}

KERNEL through_a_table(int n) {
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] = (uint8_t)((table[u[i]] * 3 + v[i] * 5 + 4) >> 3);
}

static unsigned extreme(void) {
  static const unsigned ends[] = {0, 1, 127, 128, 255, 0x7fff, 0x8000, 0xffff};
  return next_random() % 2 ? ends[next_random() % COUNT(ends)] : next_random();
}

int main(void) {
  static const int thresholds[] = {-2147483647 - 1, -65536, -1, 0, 60, 255, 256, 65536 + 7, 2147483647};
  EACH_SIZE(n) {
    for (int i = 0; i < MAX; i++) {
      u[i] = (uint8_t)extreme(), v[i] = (uint8_t)extreme(), s[i] = (int8_t)extreme();
      sound[i] = (int16_t)extreme(), wide[i] = (uint16_t)extreme(), table[i] = (uint8_t)extreme();
    }
    average(n), rounded_mean(n), distance(n), SHOW(out, n), through_a_table(n), SHOW(out, n);
    recast(n), SHOW(mixed, n), needs_more_bits(n), SHOW(mixed, n), least_has_no_opposite(n), SHOW(wide, n);
    for (unsigned at = 0; at < COUNT(thresholds); at++) {
      int it = thresholds[at];
      bytes(n, it), SHOW(out, n), blend(n, (uint8_t)it), SHOW(out, n), gradient(n, it), SHOW(out, n);
      unsigned_threshold(n, (unsigned)it), marks(n, (unsigned)it), SHOW(out, n);
    }
  }
}
