/* Loops that compute on threads and commit in order: sums, extremes, tallies, appends and random streams. */
#include "harness.h"

enum { LONG = 300000 };
static double a[MAX][MAX], x[MAX], y[2 * MAX], terms[LONG];
static float narrow[LONG];
static unsigned char bytes[MAX][MAX];
static int counts[256], pairs[MAX];

/* A loop that only data ends, so that no other kind of plan takes its callers. */
static double settle(double value) {
  double root = 1 + fabs(value);
  for (int step = 0; step < 40 && fabs(root * root - fabs(value)) > 1e-3; step++)
    root = (root + fabs(value) / root) / 2;
  return root;
}

KERNEL sums(int n, double *norm) {
  double energy = 0.1, product = 1;
  int count = 0;
  for (int i = 0; i < n; i++) // threads: `count` are combined; `energy`; `product`
    for (int j = 0; j < n; j++) {
      double value = settle(a[i][j]);
      energy -= value, product = product * value / 2 + 1e-3, *norm += value * value;
      count += value > 2;
    }
  printf("%a %a %d\n", energy, product, count);
}

/* Long enough for sums in vectors, and for a log to fill up within one iteration. */
KERNEL long_sums(int rows, int length, double start) {
  double wide = start;
  float single = (float)start;
  for (int i = 0; i < rows; i++) { // threads: `wide`; `single`
    y[i] = settle(i);
    for (int j = 0; j < length; j++)
      wide += terms[j], single += narrow[j];
  }
  printf("%a %a\n", isnan(wide) ? -1 : wide, isnan(single) ? -1 : single);
}

KERNEL extremes(int n, const double *values, double start) {
  double most = start, least = start, macro = start, library = start, found = -1;
  int highest = -5;
  for (int i = 0; i < n; i++) { // threads: `most`; `macro`; `library`; `found`; `highest`; combined in order
    double value = values[i] * (int)settle(x[i]);
    if (value > most)
      most = value;
    least = value <= least ? value : least;
    macro = macro > value ? macro : value;
    library = fmax(library, fabs(value));
    if (x[i] > 7)
      found = value;
    highest = pairs[i] > highest ? pairs[i] : highest;
  }
  printf("%a %a %a %a %a %d\n", most, least, macro, library, found, highest);
}

KERNEL both_partners(int n, const int *partner, double *force) {
  for (int i = 0; i < n; i++) { // threads: updates of `force`
    double pull = settle(x[i] - x[partner[i]]);
    force[i] += pull;
    force[partner[i]] -= pull;
  }
}

KERNEL classes(int n, double *total, int *members) {
  for (int i = 0; i < n; i++) { // threads: `total`
    int class = (int)settle(x[i]) - (x[i] > 8);
    members[class]++;
    for (int j = 0; j < n / 3; j++)
      total[class * (n / 3) + j] += a[i][j];
  }
}

KERNEL histogram(int n, int *table) {
  for (int i = 0; i < n; i++) { // threads: counts in its own `table`
    y[i] = settle(x[i]);
    for (int j = 0; j < n; j++)
      table[bytes[i][j]] += j % 3 - 1;
  }
}

KERNEL appends(int n, double *kept) {
  int length = 0;
  for (int i = 0; i < n; i++) { // threads: updates of; `kept`
    double value = settle(x[i]);
    if (value > 2)
      kept[length++] = value;
  }
  printf("%d\n", length);
}

static double uniform(unsigned long *state) {
  state[0] = state[0] * 6364136223846793005UL + state[1];
  return (double)(state[0] >> 11) / 9007199254740992.0;
}

KERNEL random_stream(int n, unsigned long *state, double *out) {
  double total = 0;
  for (int i = 0; i < n; i++) { // threads: `state[0]` can be computed ahead; `total`
    double draw;
    do
      draw = 16 * uniform(state);
    while (draw > 12);
    out[i] = settle(settle(settle(settle(draw))));
    total += out[i];
  }
  printf("%a %lx\n", total, state[0]);
}

KERNEL unsequenced_draws(int n, unsigned long *state, double *out) {
  for (int i = 0; i < n; i++) // left: calls `uniform`
    out[i] = settle(uniform(state) - 2 * uniform(state));
}

/* Terms that cancel, tie, dwarf the sum or are no numbers. */
static void fill_terms(int kind) {
  for (int j = 0; j < LONG; j++) {
    double any = next_random() / 16777216.0 + next_random() / 281474976710656.0;
    terms[j] = kind == 0   ? any
               : kind == 1 ? any - 0.5
               : kind == 2 ? -ldexp(next_random() % 8, -(int)(next_random() % 45))
               : kind == 3 ? ldexp(any, next_random() % 9000 ? 0 : 25)
               : j == 5000 ? INFINITY
                           : next_random() % 4;
    narrow[j] = (float)terms[j];
  }
}

int main(void) {
  unsigned long state[2] = {1, 1442695040888963407UL};
  double norm = 0;
  FILL(double, a);
  FILL(double, x);
  for (int i = 0; i < MAX; i++) {
    pairs[i] = (int)(next_random() % MAX);
    for (int j = 0; j < MAX; j++)
      bytes[i][j] = (unsigned char)next_random();
  }
  EACH_SIZE(n) {
    sums(n, &norm), sums(n, &a[n / 2][0]), printf("%a %a\n", norm, a[n / 2][0]), a[n / 2][0] = 1;
    for (int i = 0; i < MAX; i++)
      y[i] = i % 37 == 20 ? NAN : i % 2 ? 0.0 : -0.0;
    extremes(n, x, 1), extremes(n, y, -1), extremes(n, y, NAN), extremes(n / 50, y + 20, NAN);
    FILL(double, y);
    both_partners(n, pairs, y), classes(n, y, counts), classes(n, a[1], counts), SHOW(y, n), SHOW(a, n);
    FILL(double, a);
    histogram(n, counts), histogram(n, (int *)bytes[1]), SHOW(counts, n), SHOW(bytes, n);
    appends(n, y), appends(n, x + 3), SHOW(y, n), SHOW(x, n);
    FILL(double, x);
    random_stream(n, state, y), SHOW(y, n), unsequenced_draws(n, state, y), SHOW(y, n);
  }
  for (int kind = 0; kind < 5; kind++) {
    fill_terms(kind);
    for (int length = 4000; length <= LONG; length *= 75) {
      feclearexcept(FE_ALL_EXCEPT);
      long_sums(3, length, 0), long_sums(9, length, -1e6);
      printf("%d\n", fetestexcept(FE_INVALID | FE_OVERFLOW));
    }
  }
}
