/* Loops that seldom act. Lanes look ahead, and the iterations that do act keep their order. */
#include "harness.h"

enum { LONG = 9000 };
static float f[LONG], best[3];
static int keys[LONG], tally[8];

KERNEL lets_nan_win(int n) {
  float high = 0;
  int where = -1;
  for (int i = 0; i < n; i++) { // fast: skim
    if (fabsf(f[i]) <= high)
      continue;
    high = fabsf(f[i]), where = i;
  }
  printf("%a %d\n", high, where);
}

KERNEL three_best(int n) {
  best[0] = best[1] = best[2] = -100;
  for (int i = 0; i < n; i++) // fast: skim
    if (f[i] > best[2]) {
      best[2] = f[i] > best[1] ? best[1] : f[i];
      best[1] = f[i] > best[0] ? best[0] : f[i] > best[1] ? f[i] : best[1];
      best[0] = f[i] > best[0] ? f[i] : best[0];
    }
}

KERNEL outliers(int n) {
  float sum = 0;
  for (int i = n - 1; i >= 0; i--) // fast: skim
    if (keys[i] > 990) {
      sum += f[i];
      tally[keys[i] & 7]++;
    }
  printf("%a\n", fabsf(sum));
}

KERNEL both_ends(int n) {
  float low = 5, high = 5;
  int lowest = -1, highest = -1;
  for (int i = 0; i < n; i++) { // fast: vectorize
    if (f[i] < low)
      low = f[i], lowest = i;
    if (f[i] >= high)
      high = f[i], highest = i;
  }
  printf("%a %d %a %d\n", low, lowest, high, highest);
}

KERNEL by_its_place(int n) {
  int where = 0;
  for (int i = 1; i < n; i++) // fast: skim
    if (f[i] > f[where])
      where = i;
  printf("%d\n", where);
}

KERNEL selection_sort(int *a, int n) {
  for (int i = 0; i < n - 1; i++) { // fast: skim
    int least = i;
    for (int j = i + 1; j < n; j++)
      if (a[j] < a[least])
        least = j;
    int moved = a[i];
    a[i] = a[least], a[least] = moved;
  }
}

KERNEL divides_by_its_record(int n) {
  int divisor = 1;
  for (int i = 0; i < n; i++) // left: no step
    if (keys[i] / divisor > 3)
      divisor += keys[i] & 1;
  printf("%d\n", divisor);
}

KERNEL power(int n, unsigned base) {
  unsigned product = 3;
  for (int i = 0; i < n; i++) // fast: vectorize
    product *= base;
  printf("%u\n", product);
}

int main(void) {
  static const int lengths[] = {0, 1, 31, 32, 33, 100, 700, LONG};
  for (size_t nth = 0; nth < COUNT(lengths); nth++)
    for (int kind = 0; kind < 4; kind++) {
      int n = lengths[nth];
      for (int i = 0; i < LONG; i++) {
        keys[i] = kind == 1 ? i / 3 : (int)(next_random() % 1000);
        f[i] = kind == 2 && keys[i] < 5 ? NAN : (float)(kind == 3 ? keys[i] - i : keys[i]) / 7;
      }
      lets_nan_win(n), three_best(n), SHOW(best, n), outliers(n), SHOW(tally, n), both_ends(n);
      divides_by_its_record(n), power(n, 2 * kind + 3), by_its_place(n);
      selection_sort(keys, n % 1000), SHOW(keys, n);
    }
}
