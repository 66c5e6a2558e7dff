/* Drives the pool by itself, from several threads at once, with a random delay before each of its atomic operations.
 * Prints how many chunks ran, and how many of them on helpers. It aborts at the first fault. */
#include <assert.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static _Thread_local unsigned long state;

static long below(long limit) {
  state = (state ? state : (unsigned long)&state) * 6364136223846793005UL + 1442695040888963407UL;
  return (long)(state >> 33) % limit;
}

static void sleep_for(long microseconds) {
  const int saved = errno;
  nanosleep(&(struct timespec){0, microseconds * 1000}, NULL);
  errno = saved;
}

static void delay(void) {
  if (DELAYS && !below(200))
    sleep_for(below(300));
  else if (DELAYS && !below(40))
    sched_yield();
}

#define __atomic_load_n(...) (delay(), __atomic_load_n(__VA_ARGS__))
#define __atomic_store_n(...) (delay(), __atomic_store_n(__VA_ARGS__))
#define __atomic_exchange_n(...) (delay(), __atomic_exchange_n(__VA_ARGS__))
#define __atomic_compare_exchange_n(...) (delay(), __atomic_compare_exchange_n(__VA_ARGS__))
#define __atomic_add_fetch(...) (delay(), __atomic_add_fetch(__VA_ARGS__))
#define __atomic_or_fetch(...) (delay(), __atomic_or_fetch(__VA_ARGS__))
#define __atomic_fetch_and(...) (delay(), __atomic_fetch_and(__VA_ARGS__))
#include "runtime.h"

enum { CALLERS = 3, ROUNDS = 150, ROWS = 64, COLUMNS = 12, MOST_THREADS = 5 };

/* Nothing in it is atomic, so that a race detector sees whether the pool orders what it should. */
struct job {
  long visits[ROWS], table[ROWS + 1][COLUMNS + 1], failing_row, threads;
  long *own;
};

static _Atomic long chunks, helped;

static void visit(const void *arguments, long first, long last, long part, long slot, long *turn) {
  struct job *job = *(struct job *const *)arguments;
  assert(slot < job->threads && part >= 0 && fegetround() == FE_UPWARD);
  chunks++, helped += slot > 0;
  job->own[slot]++;
  for (long row = first; row <= last; row++) {
    job->visits[row]++;
    if (row == job->failing_row)
      errno = EDOM, feraiseexcept(FE_OVERFLOW);
  }
  (void)turn;
  sleep_for(below(3) ? 0 : 20);
}

static void sweep(const void *arguments, long row, long last, long part, long slot, long *turn) {
  struct job *job = *(struct job *const *)arguments;
  visit(arguments, row, last, part, slot, turn);
  for (long column = 0; column < COLUMNS && !lw_pipeline_wait(turn, column); column++) {
    job->table[row + 1][column + 1] = job->table[row][column + 1] + 1;
    lw_pipeline_pass(turn, column);
  }
}

static void *call(void *unused) {
  fesetround(FE_UPWARD);
  for (int round = 0; round < ROUNDS; round++) {
    const long rows = 2 + below(ROWS - 1), is_pipeline = below(2);
    struct job job = {.failing_row = below(2 * rows)}, *shared = &job;
    lw_scratch scratch;
    long ran = 0;
    assert(lw_scratch_begin(&scratch, 0, sizeof(long), 1 + below(MOST_THREADS), 64));
    job.threads = scratch.threads, job.own = (long *)scratch.memory;
    for (long slot = 0; slot < job.threads; slot++)
      job.own[slot] = 0;
    errno = ERANGE, feclearexcept(FE_ALL_EXCEPT);
    const long chunk = is_pipeline ? 1 : 1 + below(5);
    lw_share(is_pipeline ? sweep : visit, &shared, 0, rows - 1, chunk, 1L << 30, 0, job.threads, (int)is_pipeline);
    assert(errno == (job.failing_row < rows ? EDOM : ERANGE) && !fetestexcept(FE_OVERFLOW) == (job.failing_row >= rows));
    for (long row = 0; row < ROWS; row++)
      assert(job.visits[row] == (row < rows) && job.table[row + 1][COLUMNS] == (is_pipeline && row < rows ? row + 1 : 0));
    for (long slot = 0; slot < job.threads; slot++)
      ran += job.own[slot];
    assert(ran == (rows - 1) / chunk + 1);
    lw_scratch_end(&scratch);
    /* Around the times at which the workers go to sleep, and leave. */
    sleep_for(round % 50 == 49 ? 45000 + below(10000) : below(100));
  }
  return unused;
}

int main(void) {
  pthread_t callers[CALLERS];
  for (int nth = 0; nth < CALLERS; nth++)
    assert(!pthread_create(&callers[nth], NULL, call, NULL));
  for (int nth = 0; nth < CALLERS; nth++)
    pthread_join(callers[nth], NULL);
  call(NULL);
  printf("%ld %ld\n", chunks, helped);
}
