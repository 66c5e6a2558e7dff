/* The caller's side of a parallel loop: how it is cut, whether helpers are worth it, and how it ends. */

/* In operations. Less work than this does not repay helpers that spin, helpers that sleep, and new ones. */
enum { lw_work_to_share = 1 << 17, lw_work_to_wake = 1 << 20, lw_work_to_start = 1 << 24 };

/* What a core's own caches hold, and what it can touch in a nanosecond. To move a byte to another core takes an operation's time. */
enum { lw_cached_bytes = 1 << 20, lw_bytes_in_a_nanosecond = 64 };

/* The most that a loop may get. */
__attribute__((__noinline__)) static long lw_threads(void) {
  unsigned long cores;
  long size = __atomic_load_n(&lw_pool.size, lw_relaxed);
  if (!size)
    __atomic_store_n(&lw_pool.size, size = lw_wanted_threads(&cores), lw_relaxed);
  return size;
}

/* How far each of at most `most` chunks advances a loop that spans `length`, or 0 if threads would not pay. It is a
 * multiple of `unit` and ignores the number of threads, so that results cannot depend on that. */
__attribute__((__noinline__)) static long lw_chunk(long length, long unit, long work, long most) {
  long units = (length + unit - 1) / unit;
  long chunks = lw_min(lw_forced ? 64 : work < lw_work_to_share ? 1 : work / 8192, most);
  return chunks < 2 || units < 2 ? 0 : (units + chunks - 1) / chunks * unit;
}

/* The same for a loop over stretches, where longer ones save work. */
static __inline__ long lw_even_share(long length, long work, long most) {
  return lw_chunk(length, 1, work, most) ? (length - 1) / lw_min(lw_threads(), most) + 1 : 0;
}

static __inline__ long lw_uneven_share(long length, long longest, long work, long most) {
  return lw_chunk(length, 1, work, most) ? lw_max(lw_min(length / 24 + 1, longest), (length - 1) / most + 1) : 0;
}

/* Brings the workers in line with the caller's cores, which the program may have changed. */
__attribute__((__noinline__, __cold__)) static void lw_review_workers(void) {
  unsigned long cores;
  long size = lw_wanted_threads(&cores);
  if (!lw_pool.quota)
    lw_pool.quota = lw_forced ? lw_most_threads : lw_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  /* Where a jump out of a handler would go unnoticed, the workers would go on writing. */
  if (__atomic_load_n(&lw_pool.is_closed, lw_relaxed) || (!lw_jumps_clean_up() && lw_catches(~0UL)))
    size = 1;
  size = lw_min(size, lw_pool.quota);
  __atomic_store_n(&lw_pool.size, size, lw_relaxed);
  if (lw_pool.workers && (cores != lw_pool.cores || lw_pool.workers >= size || __atomic_load_n(&lw_pool.is_quitting, lw_relaxed) ||
                          lw_pool.process != lw_syscall(lw_SYS_getpid, 0, 0, 0, 0, 0)))
    lw_stop_workers();
  if (!lw_pool.workers && size > 1)
    lw_start_workers(size - 1);
  lw_pool.cores = cores;
  lw_pool.work_alone = 0;
}

/* The size of the program's own OpenMP team, if that is there and idle; 1 if the loop must stay on this thread; else 0.
 * To start the team, or to change its size, would show after a `fork` and in `threadprivate` variables. */
__attribute__((__noinline__)) static long lw_own_team(void) {
  long size, others, process;
  if (lw_pool.has_other_threads && lw_omp_in_parallel())
    return 1;
  others = lw_threads_in_process() - 1 - lw_pool.workers;
  if (others <= 0 || __atomic_load_n(&lw_pool.is_quitting, lw_in_order))
    return 0;
  lw_pool.has_other_threads = 1;
  size = lw_omp_in_parallel() ? 1 : lw_omp_max_threads();
  if (size == 1)
    return 1;
  if (size != others - lw_pool.strangers + 1 || !lw_omp_pause || !lw_jumps_clean_up() || !lw_is_main_thread())
    return 0;
  /* In the child of a fork, libgomp may wait for a team that stayed with the parent. */
  process = lw_syscall(lw_SYS_getpid, 0, 0, 0, 0, 0);
  if (lw_pool.unforked != process && lw_is_forked())
    return 0;
  lw_pool.unforked = process;
  if (lw_pool.workers)
    lw_stop_workers();
  __atomic_store_n(&lw_pool.size, lw_min(size, lw_most_threads), lw_relaxed);
  return size;
}

/* If the threads that were counted were not the team, borrowing has started one. That is stopped again. */
__attribute__((__noinline__)) static void lw_check_team(long team) {
  const int pause_soft = 1, saved = *lw_errno();
  if (lw_omp_pause && lw_threads_in_process() == lw_pool.strangers + 2 * team - 1) {
    lw_pool.strangers += team - 1;
    lw_omp_pause(pause_soft);
  }
  *lw_errno() = saved;
}

/* A handler for faults that stands beside our loops may jump out of one, which it could not do from a worker. Those of other
 * libraries report a crash, or repair the page. The pool lies after all of the module's code. */
static __inline__ int lw_handles_faults(void) {
  const unsigned long start = lw_module_start(), length = (unsigned long)&lw_pool - start;
  return start && (lw_handler(lw_SIGSEGV) - start < length || lw_handler(lw_SIGBUS) - start < length);
}

/* How many threads are to run a loop, with the caller. `team` gets the size of the OpenMP team that they come from, or 0. */
static long lw_find_helpers(long work, long bytes, long now, long *team) {
  const long review_time = 1000000;
  const int follows_closely = now - lw_pool.finished < lw_spin_time;
  /* What the caller has touched since the last parallel loop has to go to the helpers, and will have to come back. */
  const long touched = lw_bytes_in_a_nanosecond * lw_min(now - lw_pool.finished, lw_spin_time);
  const long net = work - lw_min(lw_min(bytes, lw_cached_bytes), touched);
  if (!lw_forced && (now < lw_pool.resting_until || net < (follows_closely ? lw_work_to_share / 2 : lw_work_to_wake) || lw_handles_faults()))
    return 1;
  if (lw_has_openmp() && (*team = lw_own_team()) > 0)
    return lw_min(*team, lw_most_threads);
  if (!lw_forced && !lw_pool.workers && (lw_pool.work_alone += lw_min(work, lw_work_to_start)) < lw_work_to_start)
    return 1;
  if (!lw_pool.workers || now - lw_pool.reviewed > review_time || work >= lw_work_to_start || lw_forced ||
      lw_pool.caller != lw_errno() || !lw_jumps_clean_up() || __atomic_load_n(&lw_pool.is_quitting, lw_relaxed)) {
    lw_review_workers();
    lw_pool.reviewed = now;
    lw_pool.caller = lw_errno();
  }
  return lw_pool.workers + 1;
}

/* Sets the program's team of that size to work, or for 0 gives it back. No handler must jump out of its runtime. */
__attribute__((__noinline__)) static void lw_borrow(long team) {
  const lw_signals before = lw_block_signals();
  const int saved = *lw_errno();
  lw_pool.is_borrowing = team > 0;
  if (lw_has_openmp())
    team ? lw_omp_start(lw_help_as_guest, 0, (unsigned)team) : lw_omp_end();
  *lw_errno() = saved;
  lw_restore_signals(&before);
}

/* Deals the chunks out, and lets the helpers in. */
static void lw_open_loop(const lw_loop *loop, long chunks, long team) {
  long nth, shares = loop->is_pipeline ? 1 : loop->threads;
  lw_pool.loop = *loop;
  lw_pool.modes = lw_get_modes();
  lw_pool.is_abandoned = lw_pool.error = 0;
  lw_pool.flags = 0;
  for (nth = 0; nth < shares; nth++)
    lw_pool.slots[nth].share = (nth * chunks + shares - 1) / shares | ((nth + 1) * chunks + shares - 1) / shares << 32;
  for (nth = 0; loop->is_pipeline && nth <= chunks; nth++)
    lw_pool.passed[nth] = nth ? -lw_row_end : lw_row_end;
  __atomic_fetch_or(&lw_pool.door, 1, lw_release);
  if (team)
    lw_borrow(team);
  else
    lw_call_workers();
}

/* Waits for the helpers that have entered, and for no others. Tells whether there were any. */
__attribute__((__noinline__)) static int lw_close_loop(long entered_before) {
  const long entered = __atomic_fetch_and(&lw_pool.door, -2L, lw_relaxed) / 2;
  if (__atomic_load_n(&lw_pool.left, lw_acquire) < entered)
    lw_wait_for(&lw_pool.left, entered);
  if (lw_pool.is_borrowing)
    lw_borrow(0);
  return entered > entered_before;
}

/* A signal handler is jumping out of the loop. Nothing may be written once it has landed. */
__attribute__((__cold__)) static void lw_abandon_loop(void *owner) {
  long nth;
  if (__atomic_load_n(&lw_pool.owner, lw_relaxed) != owner)
    return;
  for (nth = 0; nth < lw_most_threads; nth++)
    __atomic_store_n(&lw_pool.slots[nth].share, 0, lw_relaxed);
  __atomic_store_n(&lw_pool.is_abandoned, 1, lw_in_order);
  for (nth = 0; nth < lw_most_chunks; nth++)
    lw_pipeline_pass(lw_pool.passed + nth, lw_row_end);
  lw_close_loop(0);
  lw_leave_pool();
}

/* On a crowded machine a helper may lose its core in the middle of a chunk. When waiting for such has cost more than help
 * has saved, the caller works alone for a while. */
static void lw_keep_account(long saved, long lost, long now) {
  lw_pool.credit = lw_min(lw_pool.credit + saved, lw_idle_time) - lost;
  if (lw_pool.credit < 0 && lost > 4L * lw_spin_time)
    lw_pool.resting_until = now + lw_min(8 * lost, 2L * lw_idle_time);
  lw_pool.credit = lw_max(lw_pool.credit, 0);
}

/* Whether helpers speed up a short loop depends on how far apart the cores are, and on what else they do. So now and then
 * such a loop runs the other way for a trial. The first half of that only lets the data and the helpers settle. */
enum { lw_trial_calls = 8, lw_calls_to_first_trial = 64, lw_longest_trial_call = 500000 };

static __inline__ lw_history *lw_history_of(lw_task *task) {
  lw_history *history = &lw_pool.histories[(unsigned long)task / 16 % lw_histories];
  if (history->task != task)
    history->task = task, history->calls_to_trial = lw_calls_to_first_trial, history->usual_time = history->works_alone = 0;
  return history;
}

static __inline__ int lw_goes_alone(const lw_history *history) {
  return !lw_forced && history->works_alone != (history->calls_to_trial <= 0);
}

/* Trials come so seldom that they cost about a hundredth of the time. */
static void lw_remember(lw_history *history, long time, long work) {
  const long each = time / (work / 1024 + 1) + 1;
  if (history->calls_to_trial > 0) {
    history->usual_time += history->usual_time ? (lw_min(each, 4 * history->usual_time) - history->usual_time) / 8 : each;
    history->calls_to_trial -= history->works_alone || time < lw_longest_trial_call;
    history->trial_time = 0;
    return;
  }
  if (history->calls_to_trial-- <= -lw_trial_calls / 2)
    history->trial_time += each;
  if (history->calls_to_trial == -lw_trial_calls) {
    const long tried = history->trial_time / (lw_trial_calls / 2), usual = history->usual_time;
    if (tried < usual)
      history->works_alone = !history->works_alone, history->usual_time = tried;
    history->calls_to_trial = lw_calls_to_first_trial + 100 * lw_trial_calls * (lw_max(tried, usual) - lw_min(tried, usual)) / lw_min(tried, usual);
  }
}

static __inline__ void lw_run_alone(const lw_loop *loop, long chunks) {
  long part;
  for (part = 0; part < chunks; part++)
    lw_run_chunk(loop, part, 0, 0);
}

static __inline__ void lw_run_with_helpers(const lw_loop *loop, long chunks, long team, long began) {
  const long entered = __atomic_load_n(&lw_pool.door, lw_relaxed) / 2;
  long waiting, was_helped, now;
  lw_open_loop(loop, chunks, team);
  lw_take_chunks(0);
  waiting = lw_now();
  was_helped = lw_close_loop(entered);
  if (team)
    lw_check_team(team);
  lw_add_flags(lw_pool.flags);
  if (lw_pool.error)
    *lw_errno() = lw_pool.error;
  now = lw_now();
  lw_keep_account(was_helped * (waiting - began), now - waiting, now);
}

/* Runs the loop as the owner of the pool. */
static void lw_lead(lw_loop *loop, long chunks, long work, long bytes) {
  const int saved = *lw_errno();
  lw_history *history = lw_history_of(loop->task);
  const int goes_alone = lw_goes_alone(history);
  long team = 0, began = lw_now();
  loop->threads = goes_alone ? 1 : (int)lw_min(lw_min(loop->threads, chunks), lw_find_helpers(work, bytes, began, &team));
  *lw_errno() = saved;
  if (loop->threads > 1)
    lw_run_with_helpers(loop, chunks, team, began);
  else
    lw_run_alone(loop, chunks);
  lw_pool.finished = lw_now();
  if (goes_alone || loop->threads > 1)
    lw_remember(history, lw_pool.finished - began, work);
}

/* Runs a loop on up to `threads` threads. The pool serves one caller at a time, and any other works alone. The address
 * sanitizer would move `cleanup` off the stack, where a jump looks for it. */
__attribute__((__noinline__, __no_sanitize_address__)) static void
lw_share(lw_task *task, const void *arguments, long first, long last, long chunk, long work, long bytes, long threads, int is_pipeline) {
  const long chunks = (last - first) / chunk + 1;
  lw_loop loop;
  lw_cleanup cleanup;
  loop.task = task, loop.arguments = arguments, loop.first = first, loop.last = last, loop.chunk = chunk;
  loop.threads = (int)threads, loop.is_pipeline = is_pipeline;
  lw_on_jump(&cleanup, lw_abandon_loop, &cleanup);
  if (lw_take_pool(&cleanup)) {
    lw_lead(&loop, chunks, work, bytes);
    lw_leave_pool();
  } else {
    lw_run_alone(&loop, chunks);
  }
  lw_off_jump(&cleanup);
}

/* Tells the compiler that what a `restrict` pointer reaches may change while we wait. */
static __inline__ void lw_expose(const void *memory) { __asm__ __volatile__("" : : "r"(memory) : "memory"); }
