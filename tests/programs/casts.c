/* Pointers that are converted to another type, or may be null. */
#include "harness.h"

typedef struct {
  float *bias;
  void *data;
} layer;

static float a[MAX], b[MAX];
static unsigned words[MAX], rows[8][MAX];

KERNEL from_void(int n, void *out, const void *in) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    const float *source = in;
    ((float *)out)[i] += source[i] * 0.5f;
  }
}

KERNEL as_bytes(int n, unsigned *out, const unsigned *in) {
  for (int i = 0; i < n; i++) // original: may overlap
    out[i] = ((const unsigned char *)(in + 1))[i] * 3u + 1;
}

KERNEL as_one_row(int n) {
  for (int i = 0; i < 8 * n; i++) // fast: vectorize
    ((unsigned *)rows)[i] += (unsigned)i * 7;
}

KERNEL between_elements(int n, int pitch, char *bytes) {
  for (int i = 0; i < n; i++) // left: cast
    *(float *)(bytes + i * pitch) *= 0.5f;
}

KERNEL optional(int n, float *out, float *copy, const layer *it) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    out[i] = out[i] * 0.5f + (it->bias != NULL ? it->bias[i] : 1) + ((float *)it->data)[i];
    if (!copy)
      continue;
    copy[i] = out[i] + 1;
  }
}

KERNEL behind_a_null(int n, const layer *it, float **table) {
  for (int i = 0; i < n; i++) {
    a[i] = a[i] * 0.5f + 1;
    if (it && it->bias)
      a[i] += it->bias[i];
  }
  for (int i = 0; i < 2; i++) // fast:
    for (int j = 0; j < n; j++)
      a[j] = a[j] * 0.25f + (0 == table ? 2 : table[i][j]);
}

int main(void) {
  static float data[MAX], copy[MAX];
  layer with = {b, data}, without = {NULL, data};
  FILL(float, data);
  EACH_SIZE(n) {
    FILL(float, a);
    FILL(float, b);
    FILL(unsigned char, words);
    from_void(n, a, b), from_void(n, a + 1, a), SHOW(a, n);
    as_bytes(n, rows[0], words), as_bytes(n, words, words), as_one_row(n), SHOW(words, n), SHOW(rows, n);
    between_elements(n / 2, 8, (char *)a), SHOW(a, n);
    optional(n, a, copy, &with), optional(n, a, NULL, &without), optional(0, a, NULL, NULL), SHOW(copy, n);
    behind_a_null(n, NULL, NULL), behind_a_null(n, &without, NULL), SHOW(a, n);
    behind_a_null(n, &with, (float *[]){b, data}), SHOW(a, n);
  }
}
