/* The pool of workers. They only help: the thread that calls a parallel loop takes chunks too, and can finish alone.
 * All objects of a module share the one pool. Those that have the code as C each have a copy, which may use their instructions. */

/* In nanoseconds. A worker spins for so long after a loop, then sleeps, and leaves when it has slept for so long. */
enum { lw_spin_time = 50000, lw_idle_time = 50000000 };

enum { lw_most_chunks = 512 };

typedef void lw_task(const void *arguments, long first, long last, long part, long slot, long *turn);

/* A parallel loop. `task` runs each `chunk` of the values from `first` to `last`. */
typedef struct {
  lw_task *task;
  const void *arguments;
  long first, last, chunk;
  int threads, is_pipeline;
} lw_loop;

typedef struct {
  /* The chunks of its share that are left: the first in the lower half, and the end in the upper. */
  long share __attribute__((__aligned__(64)));
  unsigned long thread;
  char *stack;
} lw_slot;

/* How a short loop has fared. Times are for 1,024 operations. */
typedef struct {
  lw_task *task;
  long calls_to_trial, usual_time, trial_time;
  int works_alone;
} lw_history;

enum { lw_histories = 61 };

typedef struct {
  /* What the caller publishes. The door is odd while it is open, and grows by two for each helper that enters. */
  long loops, door;
  lw_loop loop;
  lw_modes modes;
  int called, is_abandoned, is_quitting, is_closed;
  /* What the helpers give back. */
  long left __attribute__((__aligned__(64)));
  long patience;
  int progress, error;
  unsigned flags;
  /* The rest belongs to the one caller that has made itself the owner. */
  void *owner __attribute__((__aligned__(64)));
  void (*stop)(void);
  const int *caller;
  unsigned long cores;
  long size, quota, workers, process, work_alone, reviewed, finished, credit, resting_until;
  /* The threads that have turned out to be of no OpenMP team, and the last process that was found not to be a fork's child. */
  long strangers, unforked;
  unsigned main_key;
  int watches_forks, watches_main, has_other_threads, is_borrowing;
  lw_history histories[lw_histories];
  lw_slot slots[lw_most_threads];
  /* How far each row of a pipeline has come, after one that stands for the rows before the first. */
  long passed[lw_most_chunks + 1];
} lw_thread_pool;
extern lw_thread_pool lw_pool __asm__("loopwright_pool_VERSION");
__attribute__((__weak__, __visibility__("hidden"))) lw_thread_pool lw_pool;

static __inline__ int lw_take_pool(void *owner) {
  void *nobody = 0;
  return __atomic_compare_exchange_n(&lw_pool.owner, &nobody, owner, 0, lw_acquire, lw_relaxed);
}

static __inline__ void lw_leave_pool(void) { __atomic_store_n(&lw_pool.owner, (void *)0, lw_release); }

/* An event is odd while some thread may sleep on it. This follows the change that such a thread waits for. */
static __inline__ void lw_notify(int *event) {
  int state = __atomic_load_n(event, lw_in_order);
  if (state & 1 && __atomic_compare_exchange_n(event, &state, (state + 1) & 0xfffffff, 0, lw_in_order, lw_relaxed))
    lw_syscall(lw_SYS_futex, (long)event, lw_FUTEX_WAKE_PRIVATE, lw_most_threads, 0, 0);
}

/* Waits until a counter has come to `least`, and tells whether it did before the time to spin was over. One that
 * `yields` lets others have its core meanwhile, and may then be kept from it for a whole time slice. */
__attribute__((__noinline__)) static int lw_spin(const long *counter, long least, long time, int yields) {
  long began = lw_now(), waited = 0;
  for (; __atomic_load_n(counter, lw_acquire) < least; waited = lw_now() - began) {
    if ((unsigned long)waited > (unsigned long)time)
      return 0;
    if (yields && waited > lw_spin_time / 16)
      lw_syscall(lw_SYS_sched_yield, 0, 0, 0, 0, 0);
    lw_pause();
  }
  return 1;
}

/* The same asleep, for up to the idle time. */
__attribute__((__noinline__)) static int lw_sleep(const long *counter, long least, int *event) {
  const long time[2] = {0, lw_idle_time}, timed_out = -110;
  for (;;) {
    int state = __atomic_or_fetch(event, 1, lw_in_order);
    if (__atomic_load_n(counter, lw_in_order) >= least)
      return 1;
    if (lw_syscall(lw_SYS_futex, (long)event, lw_FUTEX_WAIT_PRIVATE, state, (long)time, 0) == timed_out)
      return 0;
  }
}

/* Waits for another thread of the same loop. Where spinning has been in vain, that thread likely lacks a core. */
__attribute__((__noinline__)) static void lw_wait_for(const long *counter, long least) {
  long patience = __atomic_load_n(&lw_pool.patience, lw_relaxed);
  int has_come = lw_spin(counter, least, patience + lw_spin_time / 16, 0);
  long next = has_come ? lw_min(2 * patience + lw_spin_time / 16, 4L * lw_spin_time) : patience / 2;
  if (next != patience)
    __atomic_store_n(&lw_pool.patience, next, lw_relaxed);
  while (!has_come)
    has_come = lw_sleep(counter, least, &lw_pool.progress);
}

static int lw_is_abandoned(void) { return __atomic_load_n(&lw_pool.is_abandoned, lw_relaxed); }

/* In a pipeline, `turn[1]` says how far a row has come, and `turn[0]` how far the row before it has. A row passes
 * nothing that the one before has not, so that one speaks for all earlier rows. `turn` is null when one thread runs all
 * rows. Tells whether the row is to stop. */
__attribute__((__noinline__)) static int lw_pipeline_wait(const long *turn, long column) {
  if (turn && __atomic_load_n(turn, lw_acquire) < column)
    lw_wait_for(turn, column);
  return turn && lw_is_abandoned();
}

__attribute__((__noinline__)) static void lw_pipeline_pass(long *turn, long column) {
  if (turn) {
    __atomic_store_n(turn + 1, column, lw_in_order);
    lw_notify(&lw_pool.progress);
  }
}

/* Later than any column. */
static const long lw_row_end = 1L << 62;

static __inline__ void lw_run_chunk(const lw_loop *loop, long part, long slot, long *turn) {
  long first = loop->first + part * loop->chunk;
  loop->task(loop->arguments, first, lw_min(first + loop->chunk - 1, loop->last), part, slot, turn);
}

/* The number of a chunk from either end of a share, or -1. */
static __inline__ long lw_claim(long *share, int from_the_end) {
  long left = __atomic_load_n(share, lw_relaxed);
  while ((left & 0xffffffff) < left >> 32)
    if (__atomic_compare_exchange_n(share, &left, from_the_end ? left - (1L << 32) : left + 1, 0, lw_relaxed, lw_relaxed))
      return from_the_end ? (left >> 32) - 1 : left & 0xffffffff;
  return -1;
}

/* Its own share first, which its cache may hold from the last time, and then what is left of the others. The rows of a
 * pipeline are all in one share, so that a row waits only for one that some thread has. */
__attribute__((__noinline__)) static void lw_take_chunks(long slot) {
  const lw_loop loop = lw_pool.loop;
  long nth, part, shares = loop.is_pipeline ? 1 : loop.threads;
  for (nth = 0; nth < shares; nth++)
    while ((part = lw_claim(&lw_pool.slots[(slot + nth) % shares].share, nth > 0)) >= 0) {
      long *turn = loop.is_pipeline ? lw_pool.passed + part : 0;
      lw_run_chunk(&loop, part, slot, turn);
      lw_pipeline_wait(turn, lw_row_end);
      lw_pipeline_pass(turn, lw_row_end);
    }
}

/* Joins the current loop, if there still is one, in the caller's floating-point modes. */
__attribute__((__noinline__)) static void lw_help(long slot) {
  long door = __atomic_load_n(&lw_pool.door, lw_relaxed);
  do
    if (!(door & 1))
      return;
  while (!__atomic_compare_exchange_n(&lw_pool.door, &door, door + 2, 0, lw_acquire, lw_relaxed));
  if (slot < lw_pool.loop.threads) {
    lw_set_modes(lw_pool.modes);
    *lw_errno() = 0;
    lw_take_chunks(slot);
    __atomic_fetch_or(&lw_pool.flags, lw_take_flags(), lw_relaxed);
    if (*lw_errno())
      __atomic_store_n(&lw_pool.error, *lw_errno(), lw_relaxed);
  }
  __atomic_add_fetch(&lw_pool.left, 1, lw_in_order);
  lw_notify(&lw_pool.progress);
}

/* The same for a thread of the program's OpenMP team, which keeps its own state. */
static void lw_help_as_guest(void *nothing) {
  const unsigned flags = lw_take_flags();
  const lw_modes modes = lw_get_modes();
  const int error = *lw_errno();
  (void)nothing;
  lw_help(lw_omp_thread());
  *lw_errno() = error;
  lw_set_modes(modes);
  lw_add_flags(flags);
}

/* The C library takes the thread's own variables out of this too. */
enum { lw_stack_bytes = 2 << 20, lw_guard_bytes = 64 << 10, lw_least_stack_bytes = 512 << 10 };

static void *lw_worker(void *place) {
  const lw_slot *own = (const lw_slot *)place;
  long seen;
  do {
    seen = __atomic_load_n(&lw_pool.loops, lw_acquire);
    if ((char *)__builtin_frame_address(0) - own->stack < lw_least_stack_bytes)
      __atomic_store_n(&lw_pool.is_closed, 1, lw_relaxed);
    if (__atomic_load_n(&lw_pool.is_quitting, lw_relaxed) || __atomic_load_n(&lw_pool.is_closed, lw_relaxed))
      break;
    lw_help(own - lw_pool.slots);
  } while (lw_spin(&lw_pool.loops, seen + 1, lw_spin_time, 1) || lw_sleep(&lw_pool.loops, seen + 1, &lw_pool.called));
  __atomic_store_n(&lw_pool.is_quitting, 1, lw_in_order);
  return 0;
}

static __inline__ void lw_call_workers(void) {
  __atomic_add_fetch(&lw_pool.loops, 1, lw_in_order);
  lw_notify(&lw_pool.called);
}

/* The child of a `fork` that could not stop them has only their stacks. */
__attribute__((__noinline__, __cold__)) static void lw_stop_workers(void) {
  const lw_signals before = lw_block_signals();
  const int are_here = lw_pool.process == lw_syscall(lw_SYS_getpid, 0, 0, 0, 0, 0);
  int cancel_state;
  /* The program has no point here at which its thread could be cancelled. */
  lw_set_cancel_state(lw_PTHREAD_CANCEL_DISABLE, &cancel_state);
  __atomic_store_n(&lw_pool.is_quitting, 1, lw_relaxed);
  lw_call_workers();
  for (; lw_pool.workers && are_here; lw_pool.workers--)
    if (!lw_join_thread(lw_pool.slots[lw_pool.workers].thread, 0))
      lw_munmap(lw_pool.slots[lw_pool.workers].stack, lw_stack_bytes);
  lw_pool.workers = 0;
  __atomic_store_n(&lw_pool.is_quitting, 0, lw_relaxed);
  lw_set_cancel_state(cancel_state, &cancel_state);
  lw_restore_signals(&before);
}

static __inline__ int lw_is_main_thread(void) {
  return lw_syscall(lw_SYS_gettid, 0, 0, 0, 0, 0) == lw_syscall(lw_SYS_getpid, 0, 0, 0, 0, 0);
}

/* A process that had one thread has one when it forks. The workers start again when they are needed. */
__attribute__((__cold__)) static void lw_before_fork(void) {
  if (lw_take_pool(&lw_pool)) {
    if (lw_pool.workers)
      lw_stop_workers();
    lw_leave_pool();
  }
}

/* After `pthread_exit` in `main`, the last thread runs the exit handlers. That must not be a worker. */
__attribute__((__cold__)) static void lw_before_main_ends(void *nothing) {
  (void)nothing;
  lw_before_fork();
}

__attribute__((__noinline__, __cold__)) static int lw_start_worker(lw_slot *slot) {
  unsigned long attributes[16] = {0};
  int failed = !(slot->stack = lw_map(lw_stack_bytes, lw_MAP_STACK));
  if (failed)
    return 0;
  lw_mprotect(slot->stack, lw_guard_bytes, lw_PROT_NONE);
  lw_attributes_begin(attributes);
  failed = lw_set_stack(attributes, slot->stack + lw_guard_bytes, lw_stack_bytes - lw_guard_bytes) ||
           lw_create_thread(&slot->thread, attributes, lw_worker, slot);
  lw_attributes_end(attributes);
  if (failed)
    lw_munmap(slot->stack, lw_stack_bytes);
  return !failed;
}

/* Starts as many as it can. It starts none where it may be inside a signal handler, since starting a thread calls `malloc`. */
__attribute__((__noinline__, __cold__)) static void lw_start_workers(long count) {
  const lw_signals before = lw_block_signals();
  if (lw_has_threads() && !lw_catches(before.words[0])) {
    if (!lw_pool.watches_forks)
      lw_pool.watches_forks = lw_watch_forks(lw_before_fork);
    if (!lw_pool.watches_main && lw_is_main_thread() && !lw_create_key(&lw_pool.main_key, lw_before_main_ends))
      lw_pool.watches_main = 1, lw_set_key(lw_pool.main_key, &lw_pool);
    lw_pool.stop = lw_stop_workers;
    lw_pool.process = lw_syscall(lw_SYS_getpid, 0, 0, 0, 0, 0);
    while (lw_pool.workers < count && lw_start_worker(&lw_pool.slots[lw_pool.workers + 1]))
      lw_pool.workers++;
  }
  lw_restore_signals(&before);
}
/* Before an unload or the exit. It runs in every object, so it calls only code that has run before. If some thread is in a
   loop, this is no unload, and the workers end with the process. */
__attribute__((__destructor__, __cold__)) static void lw_close_pool(void) {
  if (lw_take_pool(&lw_pool)) {
    __atomic_store_n(&lw_pool.is_closed, 1, lw_relaxed);
    if (lw_pool.workers)
      lw_pool.stop();
    if (lw_pool.watches_main)
      lw_pool.watches_main = 0, lw_delete_key(lw_pool.main_key);
    lw_leave_pool();
  }
}
