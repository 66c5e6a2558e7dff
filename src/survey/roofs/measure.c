/* Measures one roof: `measure KIND THREADS BYTES`, where BYTES is each thread's share of the data.
 * Prints the best rate of many short rounds, in operations or bytes a nanosecond, and then the share of
 * that round in which the threads had a processor. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Enough independent chains to fill every pipeline, and few enough to stay in registers. */
#if defined __AVX512F__
enum { vector_bytes = 64, chains = 24 };
#elif defined __AVX__
enum { vector_bytes = 32, chains = 12 };
#elif defined __aarch64__
enum { vector_bytes = 16, chains = 24 };
#else
enum { vector_bytes = 16, chains = 12 };
#endif
enum { round_nanoseconds = 8000000, total_nanoseconds = 300000000, turns = 20000, least_bytes = 1 << 20 };
enum { streams = 4, page = 4096 };

typedef float floats __attribute__((vector_size(vector_bytes)));
typedef double doubles __attribute__((vector_size(vector_bytes)));
typedef long words __attribute__((vector_size(vector_bytes)));

/* Does some work on `length` vectors, and says how much. */
typedef double kernel(words *data, long length);

#define MULTIPLY_ADD(name, type, element)                                                                    \
  static double name(words *data, long length) {                                                             \
    volatile type seed = {1};                                                                                \
    type x[chains], factor = seed / 2, term = seed;                                                          \
    _Pragma("GCC unroll 24") for (int chain = 0; chain < chains; chain++) x[chain] = seed;                   \
    for (int turn = 0; turn < turns; turn++) {                                                               \
      _Pragma("GCC unroll 24") for (int chain = 0; chain < chains; chain++) x[chain] =                       \
          x[chain] * factor + term;                                                                          \
    }                                                                                                        \
    _Pragma("GCC unroll 24") for (int chain = 0; chain < chains; chain++) seed = x[chain];                   \
    (void)data, (void)length;                                                                                \
    return 2.0 * turns * chains * sizeof(type) / sizeof(element);                                            \
  }
MULTIPLY_ADD(scalar_float, float, float)
MULTIPLY_ADD(scalar_double, double, double)
MULTIPLY_ADD(simd_float, floats, float)
MULTIPLY_ADD(simd_double, doubles, double)

/* Which mix of loads and stores moves the most differs from level to level, so all three are tried. */
static double only_read(words *data, long length) {
  long part = length / streams;
  const volatile words *from = data;
#pragma GCC unroll 4
  for (long i = 0; i < part; i++)
    (void)from[i], (void)from[part + i], (void)from[2 * part + i], (void)from[3 * part + i];
  return (double)part * streams * vector_bytes;
}

static double add_to(words *data, long length) {
  long half = length / 2;
#pragma GCC unroll 8
  for (long i = 0; i < half; i++)
    data[i] += data[half + i] & 1;
  return 3.0 * (double)half * vector_bytes;
}

static double update(words *data, long length) {
#pragma GCC unroll 8
  for (long i = 0; i < length; i++)
    data[i] = ~data[i];
  return 2.0 * (double)length * vector_bytes;
}

static const struct kind {
  const char *name;
  int count;
  kernel *kernels[3];
} kinds[] = {
    {"scalar-float", 1, {scalar_float}},
    {"scalar-double", 1, {scalar_double}},
    {"simd-float", 1, {simd_float}},
    {"simd-double", 1, {simd_double}},
    {"bandwidth", 3, {only_read, add_to, update}},
};

/* What one thread did in the latest round. */
struct lap {
  double began, ended, running, work;
};

static const struct kind *kind;
static struct lap *laps;
static long threads, bytes;
static pthread_barrier_t barrier;
static double deadline, best_rate, its_share;
static int is_over;

static double nanoseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  exit(1);
}

static struct lap run_round(kernel *work, words *data) {
  struct lap lap = {nanoseconds(CLOCK_MONOTONIC), 0, -nanoseconds(CLOCK_THREAD_CPUTIME_ID), 0};
  do {
    for (long done = 0; done < least_bytes; done += bytes)
      lap.work += work(data, bytes / vector_bytes);
    lap.ended = nanoseconds(CLOCK_MONOTONIC);
  } while (lap.ended - lap.began < round_nanoseconds);
  lap.running += nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  return lap;
}

static void judge_round(int round) {
  struct lap all = laps[0];
  for (long thread = 1; thread < threads; thread++) {
    all.began = laps[thread].began < all.began ? laps[thread].began : all.began;
    all.ended = laps[thread].ended > all.ended ? laps[thread].ended : all.ended;
    all.running += laps[thread].running;
    all.work += laps[thread].work;
  }
  double span = all.ended - all.began;
  if (all.work / span > best_rate)
    best_rate = all.work / span, its_share = all.running / span / (double)threads;
  if (round == 0)
    deadline = all.began + total_nanoseconds;
  is_over = all.ended > deadline && round + 1 >= kind->count;
}

static void *take_part(void *lap) {
  /* Its own thread touches it first, so that it lies near. */
  words *data = aligned_alloc(page, (size_t)bytes);
  if (!data)
    fail("there is not enough memory");
  memset(data, 1, (size_t)bytes);
  for (int round = 0;; round++) {
    pthread_barrier_wait(&barrier);
    if (is_over)
      break;
    *(struct lap *)lap = run_round(kind->kernels[round % kind->count], data);
    pthread_barrier_wait(&barrier);
    if (lap == laps)
      judge_round(round);
  }
  free(data);
  return NULL;
}

int main(int argc, char **argv) {
  for (size_t i = 0; argc == 4 && i < sizeof kinds / sizeof *kinds; i++)
    kind = strcmp(argv[1], kinds[i].name) ? kind : &kinds[i];
  if (!kind)
    fail("usage: measure KIND THREADS BYTES");
  threads = atol(argv[2]), bytes = (atol(argv[3]) + page - 1) / page * page;
  laps = calloc((size_t)threads, sizeof *laps);
  if (!laps || pthread_barrier_init(&barrier, NULL, (unsigned)threads))
    fail("there is not enough memory");
  for (long thread = 1; thread < threads; thread++) {
    pthread_t started;
    if (pthread_create(&started, NULL, take_part, &laps[thread]))
      fail("a thread could not be started");
  }
  take_part(laps);
  printf("%f %f\n", best_rate, its_share);
  return 0;
}
