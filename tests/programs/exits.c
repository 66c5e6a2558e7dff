/* Loops that data ends. Each array stops at a page that faults, and a limit may lie far beyond it. */
#define _GNU_SOURCE
#include "harness.h"
#include <sys/mman.h>

enum { SPACE = 1 << 16, FAR = 1 << 20 };
static float sums[SPACE];

#define SEARCH __attribute__((noinline)) static

SEARCH int first_above(const float *x, int n, float limit) {
  for (int i = 0; i < n; i++) // fast: vectorize
    if (x[i] > limit)
      return i;
  return -1;
}

SEARCH long line_length(const char *text) {
  const char *at = text;
  while (*at && *at != '\n') // fast: vectorize
    at++;
  return at - text;
}

SEARCH int compare(const unsigned char *a, const unsigned char *b, size_t n) {
  while (n--) { // fast: vectorize
    if (*a != *b)
      return *a - *b;
    a++, b++;
  }
  return 0;
}

SEARCH int either_ends(const int *a, const int *b) {
  int i;
  for (i = 0;; i++) // fast: vectorize
    if (a[i] == 0 || b[i] == 0)
      break;
  return i;
}

SEARCH int last_nonzero(const int *a, int from) {
  int i = from;
  while (i >= -FAR && a[i] != 0) // fast: vectorize
    i--;
  return i;
}

struct list {
  int count;
  const int *items;
};

SEARCH const int *within(const struct list *list, int low, int high) {
  for (int i = 0; i < list->count; i++) { // fast: vectorize
    int item = list->items[i];
    if (item < low)
      continue;
    if (item <= high)
      return &list->items[i];
  }
  return NULL;
}

KERNEL sorted_prefix(const float *x, int n) {
  int i, total = 0;
  float last = -1;
  for (i = 1; i < n; i++) { // fast: vectorize
    if (fabsf(x[i] - x[i - 1]) > 50) {
      printf("jump after %a\n", last);
      goto done;
    }
    last = x[i];
    total += i;
  }
  total = -total;
done:
  printf("%d %d\n", i, total);
}

KERNEL add_until(float *to, const float *from, int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    to[i] += from[i] + 1;
    if (to[i] > 90)
      break;
  }
}

KERNEL feeds_its_test(float *to, const float *from, int n) {
  for (int i = 0; i < n; i++) { // original: overlap
    if (from[i] > 40)
      break;
    to[i] = from[i] + 1;
  }
}

SEARCH int reads_under_a_condition(const int *a, const int *b, int n) {
  for (int i = 0; i < n; i++) // left: return
    if (a[i] == 0 && b[i] == 0)
      return i;
  return -1;
}

SEARCH int divides(const int *a, int n) {
  for (int i = 0; i < n; i++) // left: return
    if (a[i] == 0 || 100 / a[i] > 200)
      return i;
  return -1;
}

SEARCH int tests_a_total(const int *a, int n) {
  int i, total = 0;
  for (i = 0; i < n; i++) { // left: break
    total += a[i];
    if (total > 99)
      break;
  }
  return i;
}

SEARCH int next_large(const int *a) {
  int i = 0;
  while (a[i] > 0) // left: does not follow
    i++;
  return i;
}

SEARCH int among_few(const int *a) {
  for (int i = 0; i < 40; i++) // left: return
    if (a[i] == 0)
      return i;
  return -1;
}

/* Memory with a page that faults on either side. */
static char *fenced(void) {
  char *all = mmap(NULL, 3 * SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(all + SPACE, SPACE, PROT_READ | PROT_WRITE);
  return all + SPACE;
}

static void floats(float *end, int n, int after) {
  float *x = end - after - n - 1;
  for (int i = 0; i <= n + after; i++)
    x[i] = i < n ? (float)(i % 7) : i == n ? 100 : NAN;
  /* What lies beyond the end must raise no flag, and what lies before it must. */
  feclearexcept(FE_ALL_EXCEPT);
  printf("%d %d ", first_above(x, FAR, 50), first_above(x, n, 50));
  printf("%d\n", fetestexcept(FE_ALL_EXCEPT));
  sorted_prefix(x, n ? FAR : 0), sorted_prefix(x, n);
  memset(sums, 0, sizeof sums);
  add_until(sums, x, n + after + 1), add_until(sums, x, n / 2), SHOW(sums, n);
  feenableexcept(FE_INVALID);
  printf("%d\n", first_above(x, FAR, 50));
  fedisableexcept(FE_INVALID);
  x[n / 2] = n ? NAN : 100;
  printf("%d ", first_above(x, FAR, 50));
  printf("%d\n", fetestexcept(FE_INVALID));
  memset(sums, 0, sizeof sums);
  feeds_its_test(sums + 1, sums, n), SHOW(sums, n);
}

static void integers(int *first, int *second, int n, int after) {
  int *a = first + SPACE / 4 - after - n - 1, *b = second + SPACE / 4 - n;
  for (int i = 0; i <= n + after; i++)
    a[i] = i == n ? 0 : 1 + i % 5;
  for (int i = 0; i < n; i++)
    b[i] = 3;
  struct list list = {FAR, a};
  printf("%d %d ", next_large(a), among_few(a));
  printf("%d %d %d ", either_ends(a, b), (int)(within(&list, -2, 0) - a), divides(a, FAR));
  printf("%d %d\n", reads_under_a_condition(a, b, n), tests_a_total(a, n));
  for (int i = 0; i <= n + after; i++)
    first[i] = i != after;
  printf("%d\n", last_nonzero(first, n + after));
}

static void bytes(char *first, char *second, int n, int after) {
  char *a = first + SPACE - after - n - 1, *b = second + SPACE - n - 1;
  memset(a, 'x', n + after + 1), memset(b, 'x', n + 1);
  a[n] = n % 2 ? '\n' : 0;
  printf("%ld %d %d\n", line_length(a), compare((void *)a, (void *)b, FAR), compare((void *)a, (void *)b, n));
}

int main(void) {
  static const int lengths[] = {0, 1, 30, 31, 32, 33, 40, 63, 64, 65, 200, 1023, 1024, 1100, 4095, 4096, 9000};
  char *first = fenced(), *second = fenced();
  for (size_t nth = 0; nth < COUNT(lengths); nth++)
    for (int after = 0; after < 200; after = 4 * after + 1) {
      floats((float *)(first + SPACE), lengths[nth], after);
      integers((int *)first, (int *)second, lengths[nth], after);
      bytes(first, second, lengths[nth], after);
    }
}
