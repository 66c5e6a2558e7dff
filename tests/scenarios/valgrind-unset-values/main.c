#include "loops.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Zeros, and then some bytes that are not set. */
static void *zeros(long count, long size, long spare) { return memset(malloc((size_t)(count * size + spare)), 0, (size_t)(count * size)); }

int main(void) {
  long sum = 0;
  for (int n = 5000; n < 5070; n++) {
    const long spare = n % 3 ? 0 : 99;
    char *text = zeros(n, 1, spare);
    double *x = zeros(n, 8, spare);
    float *y = zeros(n, 4, spare);
    short *a = zeros(n, 2, 0);
    int *b = zeros(n, 4, spare), *c = zeros(n - 1, 4, 0);
    struct record *record = malloc(sizeof *record);
    text[n - 1] = ';', x[n - 1] = 2, a[0] = 7, b[n - 1] = -1, record->least = 9;
    sum += length(text) + above(x, 1 << 20) + back_to(a, n - 1) + mismatch(b, c, 1 << 20);
    find_least(n, y, record);
    if (record->where == 0 && record->last == 0 && last_of(n, y) == 0)
      sum++;
    free(text), free(x), free(y), free(a), free(b), free(c), free(record);
  }
  printf("%ld\n", sum);
}
