/* Threads on a loop with any body: the copies of its scratch arrays, and the order of its commits. */

/* Gives each thread's copy of a scratch array its place, at the alignment of the original. Gives the bytes so far. */
static long lw_place_copy(lw_loop_job *job, long slot, long most, long bytes) {
  const lw_span all = job->sections[slot].whole;
  job->places[slot] = bytes + (all.begin & 63) - all.begin;
  job->has_failed |= all.end - all.begin > most;
  return job->has_failed ? 0 : bytes + lw_padded(all.end - all.begin + 63);
}

/* The last iterations use the original, and so leave it as the program would. */
static __inline__ void *lw_own_copy(const lw_loop_job *job, long slot, const void *array, char *memory, long last) {
  return (void *)((unsigned long)array + (last == job->trips - 1 ? 0 : (unsigned long)memory + (unsigned long)job->places[slot]));
}

static __inline__ void *lw_copy_begin(const lw_loop_job *job, long slot, char *memory) {
  return (void *)((unsigned long)job->sections[slot].whole.begin + (unsigned long)memory + (unsigned long)job->places[slot]);
}

static __inline__ void lw_clear_counts(const lw_loop_job *job, long slot, char *memory) {
  const lw_span all = job->sections[slot].whole;
  __builtin_memset(lw_copy_begin(job, slot, memory), 0, (unsigned long)(all.end - all.begin));
}

/* Adds a thread's counts of so many bytes each to the program's. One that stayed zero need not exist there. */
__attribute__((__always_inline__)) static __inline__ void lw_add_counts(const lw_loop_job *job, long slot, char *memory, unsigned long bytes) {
  const lw_span all = job->sections[slot].whole;
  const char *from = (const char *)lw_copy_begin(job, slot, memory);
  char *to;
  for (to = (char *)all.begin; to < (char *)all.end; to += bytes, from += bytes) {
    unsigned long own = 0, total = 0;
    __builtin_memcpy(&own, from, bytes);
    if (own)
      __builtin_memcpy(&total, to, bytes), total += own, __builtin_memcpy(to, &total, bytes);
  }
}

/* Each byte can be on the trail once, and each condition that is open. */
static int lw_dry_run_begin(lw_loop_job *job, long bytes) {
  const long deepest = 1024;
  job->trail = job->has_failed ? 0 : (long *)lw_allocate((bytes + deepest) * 8 + bytes);
  if (job->trail)
    __builtin_memset(job->marks = (char *)(job->trail + bytes + deepest), 0, (unsigned long)bytes);
  return job->trail != 0;
}

static __inline__ long lw_mark_of(const lw_loop_job *job, long slot, const void *array, long offset) {
  return (long)((unsigned long)array + (unsigned long)offset + (unsigned long)job->places[slot]);
}

/* The dry run knows fewer conditions than the inspector, and so may come to elements that the loop never uses. */
static __inline__ int lw_is_in_copy(const lw_loop_job *job, long slot, const void *array, long offset) {
  const lw_span all = job->sections[slot].whole;
  return (unsigned long)array + (unsigned long)offset - (unsigned long)all.begin < (unsigned long)(all.end - all.begin);
}

static __inline__ void lw_mark_written(lw_loop_job *job, long slot, const void *array, long offset) {
  const long at = lw_mark_of(job, slot, array, offset);
  if (lw_is_in_copy(job, slot, array, offset) && !job->marks[at])
    job->marks[at] = 1, job->trail[job->trail_length++] = at;
}

static __inline__ void lw_mark_read(lw_loop_job *job, long slot, const void *array, long offset) {
  if (lw_is_in_copy(job, slot, array, offset) && !job->marks[lw_mark_of(job, slot, array, offset)])
    job->has_failed = 1;
}

static __inline__ void lw_mark_begin(lw_loop_job *job) { job->trail[job->trail_length++] = -1; }

static void lw_mark_end(lw_loop_job *job) {
  while (job->trail[--job->trail_length] >= 0)
    job->marks[job->trail[job->trail_length]] = 0;
}

static __inline__ int lw_dry_run_end(const lw_loop_job *job) {
  lw_deallocate(job->trail);
  return !job->has_failed;
}

/* Logs are mostly left untouched, so they do not count against the usual budget. */
static __inline__ int lw_copies_begin(lw_scratch *scratch, long each) {
  return lw_scratch_begin(scratch, 64, each, lw_threads(), 8L * lw_least_budget);
}

/* Runs iterations that need no order, in chunks that are multiples of `unit`. */
static __inline__ void lw_run_unordered(lw_loop_job *job, lw_task *task, const void *state, long unit, long work, long threads) {
  const long chunk = lw_chunk(job->trips, unit, work, lw_most_chunks);
  lw_share(task, state, 0, job->trips - 1, chunk ? chunk : job->trips, work, work, threads, 0);
  job->done = job->trips;
}

/* A chunk waits for the one before it to commit. Its log should stay in the cache, and its work outweigh the wait.
 * Each thread gets one block instead, if that has no more than `block_work`. */
static void lw_run_ordered(lw_loop_job *job, lw_task *task, const void *state, long unit, long work, long threads, int has_logs, long block_work) {
  const long each = work / job->trips + 1, team = lw_min(lw_threads(), threads);
  const long small = lw_min(lw_max(has_logs ? 0 : work / 128, 1 << 17) / each, job->trips / 16);
  const long wanted = lw_forced ? job->trips / 7 : work / team <= block_work ? (job->trips - 1) / team + 1 : small;
  const long chunk = (lw_max(wanted, 1) + unit - 1) / unit * unit;
  while (job->done < job->trips && !job->has_failed) {
    const long first = job->done, count = lw_min(chunk * lw_most_chunks, job->trips - first);
    lw_share(task, state, first, first + count - 1, chunk, each * count, each * count, threads, 1);
  }
}

static __inline__ lw_span lw_untouched(void) {
  lw_span none;
  none.begin = lw_farthest << 12, none.end = 0;
  return none;
}

/* Notes that an element of a tracked array is used, and gives its address back. */
static __inline__ void *lw_touch(lw_span *range, const void *element) {
  range->begin = lw_min(range->begin, (long)element), range->end = lw_max(range->end, (long)element);
  return (void *)element;
}

static __inline__ int lw_is_sound(const lw_loop_job *job) { return !__atomic_load_n(&job->has_failed, lw_relaxed); }

/* Once it is a thread's turn, tells whether what it has touched of a tracked array is apart from all else. */
__attribute__((__noinline__)) static int lw_stayed_apart(lw_loop_job *job, long slot, lw_span range, long bytes) {
  lw_section *own = job->sections + slot;
  range.end += bytes;
  if (range.begin >= range.end || (own->whole.begin <= range.begin && range.end <= own->whole.end))
    return 1;
  own->first = own->whole = lw_hull(own->whole, range);
  return !lw_clashes(job, slot, job->slots);
}

/* A thread's state before some iterations that it may have to take back. */
typedef struct {
  lw_modes modes;
  int error;
} lw_checkpoint;

static __inline__ lw_checkpoint lw_check_in(void) {
  lw_checkpoint point;
  lw_add_flags(lw_take_flags());
  point.modes = lw_get_modes(), point.error = *lw_errno();
  return point;
}

static void lw_roll_back(lw_loop_job *job, lw_checkpoint point) {
  __atomic_store_n(&job->has_failed, 1, lw_relaxed);
  lw_take_flags();
  lw_set_modes(point.modes);
  *lw_errno() = point.error;
}
