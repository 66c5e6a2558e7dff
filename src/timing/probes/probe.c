/* Linked into a program to profile or tune it. Adds up its time in each nest in a mapped file, so that the
 * figures arrive however the program ends. NESTS, ROWS, SIZES, RUN_LENGTH and probe.h stand above this text. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Reading the clock would weigh on a nest that is brief. After so many such runs, it is only sampled. */
enum { brief_nanoseconds = 10000, brief_runs = 1000, nanoseconds_between_samples = 100000 };
enum { rows_for_a_magnitude = 2 };
enum { vacant, claimed, filled };

_Static_assert(sizeof(struct loopwright_run) <= RUN_LENGTH * sizeof(long), "a patch reserves so much");

/* The runs of a nest at one choice of sizes. */
struct loopwright_row {
  long state, runs, nanoseconds, sizes[SIZES];
};

/* Its time leaves out that of the other nests which ran meanwhile. */
static struct total {
  long runs, nanoseconds, was_sampled, covers;
  struct loopwright_row rows[ROWS];
} *totals;

static __thread struct history {
  unsigned long bits;
  long granted, brief_count, brief_spent, brief_own, last_own;
} histories[NESTS];

__thread struct loopwright_gate loopwright_gates[NESTS];
__thread int loopwright_covered;
char loopwright_covers[NESTS];
static __thread long counted;
static __thread unsigned long dice;
static long clock_cost;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

__attribute__((constructor(101))) static void map_totals(void) {
  const char *path = getenv("LOOPWRIGHT_TOTALS");
  int saved = errno, file = path ? open(path, O_RDWR) : -1;
  void *mapped = mmap(0, NESTS * sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  totals = mapped == MAP_FAILED ? 0 : mapped;
  close(file);
  for (int nest = 0; totals && nest < NESTS; nest++)
    loopwright_covers[nest] = (char)totals[nest].covers;
  errno = saved;
  clock_cost = brief_nanoseconds;
  for (int attempt = 0; attempt < 100; attempt++) {
    long began = now(), cost = now() - began;
    clock_cost = cost < clock_cost ? cost : clock_cost;
  }
}

static void add(long *to, long amount) { __atomic_fetch_add(to, amount, __ATOMIC_RELAXED); }

/* Each magnitude keeps the first sizes that come, so that many small ones cannot crowd out a large one. */
static struct loopwright_row *row_for(struct total *total, const long *sizes) {
  unsigned magnitude = 0;
  for (int nth = 0; nth < SIZES; nth++)
    magnitude += sizes[nth] > 0 ? 64 - (unsigned)__builtin_clzl((unsigned long)sizes[nth]) : 0;
  struct loopwright_row *row = &total->rows[magnitude * rows_for_a_magnitude % ROWS];
  for (int nth = 0; nth < rows_for_a_magnitude; nth++, row++) {
    long state = __atomic_load_n(&row->state, __ATOMIC_ACQUIRE);
    if (state == vacant && __sync_bool_compare_and_swap(&row->state, vacant, claimed)) {
      memcpy(row->sizes, sizes, sizeof row->sizes);
      __atomic_store_n(&row->state, filled, __ATOMIC_RELEASE);
      return row;
    }
    if (state == filled && !memcmp(row->sizes, sizes, sizeof row->sizes))
      return row;
  }
  return 0;
}

void loopwright_start(struct loopwright_run *run, int nest, int count, ...) {
  if (!totals)
    return;
  long sizes[SIZES] = {0};
  va_list given;
  va_start(given, count);
  histories[nest].bits = 0;
  for (int nth = 0; nth < count; nth++)
    histories[nest].bits |= (unsigned long)(sizes[nth] = va_arg(given, long));
  va_end(given);
  add(&totals[nest].runs, 1);
  run->nest = nest;
  run->row = row_for(&totals[nest], sizes);
  run->counted_before = counted;
  run->began = now();
}

/* At random, so as not to keep step with the program. */
static long next_passes(long spent) {
  dice = dice * 6364136223846793005UL + 1442695040888963407UL;
  return (long)(dice >> 33) % (2 * nanoseconds_between_samples / (spent + 50));
}

void loopwright_stop(struct loopwright_run *run) {
  long spent = now() - run->began - clock_cost;
  spent = spent > 0 ? spent : 0;
  struct history *past = &histories[run->nest];
  struct loopwright_gate *gate = &loopwright_gates[run->nest];
  struct total *total = &totals[run->nest];
  long own = spent - (counted - run->counted_before), passed = past->granted - gate->passes, alike = 1;
  gate->passes = 0;
  if (spent >= brief_nanoseconds) {
    /* It may have been interrupted, so it does not speak for the runs that passed. */
    own += passed * past->last_own;
  } else if (past->brief_count < brief_runs) {
    past->brief_count++, past->brief_spent += spent, past->brief_own += own;
  } else {
    /* The nests inside are sampled too, so their share is taken from the runs that were all timed. */
    alike += passed;
    own = alike * spent * past->brief_own / (past->brief_spent + 1);
    past->last_own = own / alike;
    gate->known_bits |= past->bits;
    gate->passes = next_passes(spent);
    __atomic_store_n(&total->was_sampled, 1, __ATOMIC_RELAXED);
  }
  past->granted = gate->passes;
  counted += own;
  add(&total->runs, passed), add(&total->nanoseconds, own);
  if (run->row)
    add(&run->row->runs, alike), add(&run->row->nanoseconds, alike * spent);
}
