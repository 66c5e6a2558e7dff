/* What called functions do, and what callers pass. */
#include <stdio.h>
#include <stdlib.h>

struct tally {
  int hits, misses;
  double *cells;
};
static double scratch[8], own_scratch[8], own_sum;
#pragma omp threadprivate(own_scratch, own_sum)
static const int twice[6] = {4, 1, 3, 5, 1, 0}, once[6] = {4, 1, 3, 5, 2, 0};
int calls;

static unsigned next_random(void) {
  static unsigned state = 1;
  return state = state * 69069 + 1;
}

void hidden_state(int n, unsigned *x) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) // race on state: state
    x[i] = next_random();
}

static double through(double *buffer, double x) {
  for (int k = 0; k < 8; k++) {
    if (x < 0)
      return 0;
    buffer[k] = x * k;
  }
  return buffer[3];
}

void shared_scratch(int n, double *x) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) // race on scratch: buffer[k]
    x[i] = through(scratch, x[i]);
}

void private_scratch(int n, double *x, double *rows) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    double local[8];
    x[i] = through(local, x[i]) + through(own_scratch, x[i]) + through(rows + 8 * i, x[i]);
  }
}

static void count_safely(double x) {
  own_sum += x;
#pragma omp atomic
  calls++;
}

static void count_call(void) { calls++; }

void synchronized_callee(int n, double *x) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    count_safely(x[i]);
}

void clause_misses_the_callee(void) {
#pragma omp parallel private(calls) // race on calls: updates calls
  count_call();
}

static void hit(struct tally *tally) { tally->hits++; }
static void miss(struct tally *tally) { tally->misses++; }

void members(struct tally *tally) {
#pragma omp parallel sections
  {
#pragma omp section
    hit(tally);
#pragma omp section
    miss(tally);
#pragma omp section
    tally->cells[0] = 1;
  }
#pragma omp parallel // race on tally: tally->hits
  hit(tally);
}

static void shift(int n, double *to, const double *from) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) // race on to: from[i]
    to[i] = from[i];
}

void passes_overlapping_arrays(double *x) { shift(100, x, x + 1); }

static void meet(void) {
#pragma omp barrier
}

void barrier_in_callee(double *x) {
#pragma omp parallel
  {
#pragma omp master
    calls = 1;
    meet();
#pragma omp for
    for (int i = 0; i < 100; i++)
      x[i] = calls;
  }
}

void tables_of_indices(double *x) {
#pragma omp parallel for
  for (int i = 0; i < 6; i++) // race on x: x[twice[i]]
    x[twice[i]] += 1;
#pragma omp parallel for
  for (int i = 0; i < 6; i++)
    x[once[i]] += 1;
}

void library_writes(int n, int *x) {
  char name[32];
  unsigned seed = 1;
#pragma omp parallel for
  for (int i = 0; i < n; i++) { // race on name: name // race on seed: seed
    snprintf(name, sizeof name, "%d", i);
    x[i] = rand_r(&seed);
  }
#pragma omp parallel for private(name) firstprivate(seed)
  for (int i = 0; i < n; i++) {
    snprintf(name, sizeof name, "%d", i);
    x[i] = rand_r(&seed);
  }
}

static void fill_together(double *x) {
#pragma omp for
  for (int i = 0; i < 100; i++)
    x[i] = 0;
}

#pragma omp declare variant(fill_together) match(construct = {parallel})
static void fill(double *x) {
  for (int i = 0; i < 100; i++)
    x[i] = 0;
}

void calls_a_variant(double *x) {
#pragma omp parallel
  fill(x);
}

static int is_ready;
static double table[16];

static double look_up(int key) {
  if (!is_ready) {
    for (int k = 0; k < 16; k++)
      table[k] = k * k;
    is_ready = 1;
  }
  return table[key & 15];
}

void sets_up_on_demand(int n, double *x) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) // race on is_ready: is_ready // race on table: table[k]
    x[i] = look_up(i);
}

void sets_up_first(int n, double *x) {
  look_up(0);
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    x[i] = look_up(i);
}

static void note(int is_wanted, int *place) {
  if (!is_wanted)
    goto done;
  calls++;
done:
  if (place)
    *place = 1;
}

void arguments_decide(int *flag) {
#pragma omp parallel
  note(0, NULL);
#pragma omp parallel // race on calls: calls // race on place: *place
  note(1, flag);
}

void bins(int n, const unsigned char *pixel, const int *key, int *counts) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) // race on counts: counts[pixel[i]]
    counts[pixel[i]]++;
#pragma omp parallel for
  for (int i = 0; i < n; i++) // race on counts: counts[key[i] % 10]
    counts[key[i] % 10]++;
#pragma omp parallel for
  for (int i = 0; i < 256; i++)
    counts[pixel[i]]++;
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    scratch[key[i]]++;
}
