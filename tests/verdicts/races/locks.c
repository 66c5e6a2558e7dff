/* Mutual exclusion, and threads that wait for one another. */
#include <omp.h>
#include <stdatomic.h>

int count, ready, results[256];
double best;
omp_lock_t lock, other_lock, locks[16];
void enter(void), leave(void);

void each_under_its_lock(const int *keys) {
  static atomic_int visits;
#pragma omp parallel for
  for (int i = 0; i < 256; i++) {
    omp_set_lock(&locks[keys[i]]);
    results[keys[i]]++;
    omp_unset_lock(&locks[keys[i]]);
    while (!omp_test_lock(&lock)) {
    }
    count++;
    omp_unset_lock(&lock);
    visits++;
    __sync_fetch_and_add(&ready, 1);
  }
}

void two_locks(void) {
#pragma omp parallel // race on count: the same lock
  {
    omp_set_lock(&lock);
    count++;
    omp_unset_lock(&lock);
    omp_set_lock(&other_lock);
    count--;
    omp_unset_lock(&other_lock);
  }
}

void a_lock_for_each_thread(void) {
#pragma omp parallel // race on count: the same lock
  {
    omp_lock_t own;
    omp_init_lock(&own);
    omp_set_lock(&own);
    count++;
    omp_unset_lock(&own);
  }
}

void atomic_against_critical(void) {
#pragma omp parallel // race on count: both must be atomic
  {
#pragma omp atomic
    count++;
#pragma omp critical
    count *= 2;
  }
}

void tests_outside_the_lock(const double *x) {
#pragma omp parallel for
  for (int i = 0; i < 256; i++) // race on best: best
    if (x[i] > best) {
#pragma omp critical
      best = x[i];
    }
}

void reads_the_sum_too_soon(void) {
#pragma omp parallel // race on count: reads count
  {
#pragma omp critical
    count += 1;
    results[omp_get_thread_num()] = count;
  }
}

void locks_of_another_file(void) {
#pragma omp parallel
  {
    enter();
    count++;
    leave();
  }
}

void tickets(void) {
#pragma omp parallel
  {
    int ticket, is_first = 0;
#pragma omp atomic capture
    ticket = count++;
    results[ticket] = 1;
    if (ticket == 0)
      results[255] = 0;
#pragma omp critical
    if (!ready)
      ready = is_first = 1;
    if (is_first)
      best = 0;
  }
}

void hands_over_by_flag(void) {
#pragma omp parallel sections
  {
#pragma omp section
    {
      best = 1;
#pragma omp atomic write seq_cst
      ready = 1;
    }
#pragma omp section
    {
      for (int seen = 0; !seen;) {
#pragma omp atomic read seq_cst
        seen = ready;
      }
      best *= 2;
    }
  }
}

void polls_without_atomics(void) {
#pragma omp parallel sections // race on ready: ready
  {
#pragma omp section
    ready = 1;
#pragma omp section
    while (!ready) {
    }
  }
}

void in_order(int *x) {
#pragma omp parallel for ordered
  for (int i = 1; i < 256; i++) {
    x[i] = i;
#pragma omp ordered
    count += x[i - 1];
  }
#pragma omp parallel for ordered(1)
  for (int i = 1; i < 256; i++) {
#pragma omp ordered depend(sink : i - 1)
    x[i] += x[i - 1];
#pragma omp ordered depend(source)
  }
}

void critical_binds_one_team(void) {
#pragma omp target teams distribute parallel for map(count)
  for (int i = 0; i < 256; i++) { // race on count: only the threads of one team
#pragma omp critical
    count++;
  }
}
