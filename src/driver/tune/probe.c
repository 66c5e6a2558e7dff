/* Linked into a program that is being tuned. Adds up the nanoseconds that it spends in each nest, in a
 * mapped file, so that they arrive however the program ends. NESTS and TIMES are defined above this text. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Reading the clock would weigh on a nest that is always brief. After enough such runs it is only sampled. */
enum { brief_nanoseconds = 5000, brief_runs = 50000, sampled_one_in = 61 };

static long *totals;
static __thread struct {
  int streak, skipped;
} states[NESTS];

__attribute__((constructor(101))) static void map_totals(void) {
  int saved = errno, file = open(TIMES, O_RDWR);
  void *mapped = mmap(0, NESTS * sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  totals = mapped == MAP_FAILED ? 0 : mapped;
  close(file);
  errno = saved;
}

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* Gives 0 for a run that is not timed. */
long loopwright_enter(int nest) {
  if (states[nest].streak >= brief_runs && ++states[nest].skipped < sampled_one_in)
    return 0;
  return now();
}

void loopwright_leave(int nest, long began) {
  if (!began || !totals)
    return;
  long spent = now() - began, runs = states[nest].skipped ? states[nest].skipped : 1;
  __atomic_fetch_add(&totals[nest], spent * runs, __ATOMIC_RELAXED);
  states[nest].skipped = 0;
  /* An interruption now and then must not end the sampling. */
  if (spent > brief_nanoseconds)
    states[nest].streak -= states[nest].streak / 8;
  else if (states[nest].streak < 2 * brief_runs)
    states[nest].streak++;
}
