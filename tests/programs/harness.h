/* Seeded data, and hashes of results, for the test programs. */
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) static void
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Around the widths of vectors, register tiles and cache tiles. */
static const int sizes[] = {0, 1, 2, 3, 7, 8, 17, 33, 64, 101, 203};
enum { MAX = 210 };
#define EACH_SIZE(n) for (int nth = 0, n = 0; nth < (int)COUNT(sizes) && (n = sizes[nth], 1); nth++)

static inline unsigned next_random(void) {
  static unsigned long state = 1;
  state = state * 6364136223846793005UL + 1442695040888963407UL;
  return (unsigned)(state >> 40);
}

/* With values between -8 and 8. */
#define FILL(type, array)                                                                          \
  for (size_t at = 0; at < sizeof(array) / (sizeof(type)); at++)                                   \
  ((type *)(array))[at] = (type)(int)(next_random() % 17 - 8) + (type)(next_random() % 1000 / 1001.0)

static inline void show_bytes(const char *name, int n, const void *data, size_t bytes) {
  unsigned long hash = 14695981039346656037UL;
  for (const unsigned char *at = data; bytes--; at++)
    hash = (hash ^ *at) * 1099511628211UL;
  printf("%s %d %016lx\n", name, n, hash);
}

#define SHOW(array, n) show_bytes(#array, n, array, sizeof(array))
