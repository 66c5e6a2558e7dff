// The data and the output of the hazards.

#include <stdio.h>
#include <stdlib.h>

/* Prints the 64-bit FNV-1a hash of an object's bytes. */
static inline void report(const char *name, const void *data, size_t size) {
  const unsigned char *bytes = data;
  unsigned long long hash = 0xcbf29ce484222325ull;
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ bytes[i]) * 0x100000001b3ull;
  printf("%s %016llx\n", name, hash);
}

/* Hides a value from constant folding. */
static inline int at_run_time(int value) {
  volatile int hidden = value;
  return hidden;
}

static inline unsigned next_random(void) {
  static unsigned long long state = 1;
  state = state * 6364136223846793005ull + 1442695040888963407ull;
  return (unsigned)(state >> 32);
}

static inline void *allocate(size_t count, size_t size) {
  void *p = calloc(count, size);
  if (!p)
    exit(1);
  return p;
}

static inline double *make_doubles(size_t count) {
  double *p = allocate(count, sizeof *p);
  for (size_t i = 0; i < count; i++)
    p[i] = next_random() / 4294967311.0;
  return p;
}

static inline unsigned *make_words(size_t count) {
  unsigned *p = allocate(count, sizeof *p);
  for (size_t i = 0; i < count; i++)
    p[i] = next_random();
  return p;
}
