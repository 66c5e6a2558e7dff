/* What the process allows of threads: its cores, its quota, its signal handlers and its own OpenMP team. */

enum { lw_most_threads = 256 };

/* The number that a text begins with, or 0. */
static long lw_leading_number(const char *text) {
  long number = 0;
  while (text && *text == ' ')
    text++;
  while (text && *text >= '0' && *text <= '9' && number < 1L << 40)
    number = number * 10 + (*text++ - '0');
  return number;
}

/* The threads that the user asks for, or else the cores of the calling thread. `which` gets a hash of those cores. */
__attribute__((__noinline__, __cold__)) static long lw_wanted_threads(unsigned long *which) {
  unsigned long cores[64] = {0};
  long wanted = lw_leading_number(lw_getenv("OMP_NUM_THREADS")), limit = lw_leading_number(lw_getenv("OMP_THREAD_LIMIT"));
  long count = 0, word, words = lw_syscall(lw_SYS_sched_getaffinity, 0, sizeof cores, (long)cores, 0, 0) / 8;
  for (*which = 0, word = 0; word < words; word++)
    for (*which = (*which << 7 | *which >> 57) ^ cores[word]; cores[word]; cores[word] &= cores[word] - 1)
      count++;
  /* The ranks of an MPI job share the cores among themselves. */
  if (!wanted)
    wanted = lw_getenv("OMPI_COMM_WORLD_SIZE") || lw_getenv("PMI_SIZE") || lw_getenv("PMIX_RANK") ? 1 : lw_max(count, 1);
  return lw_min(lw_min(wanted, limit ? limit : wanted), lw_most_threads);
}

/* Fills `text` from the start of a file, or with nothing. */
__attribute__((__noinline__, __cold__)) static void lw_read_file(long folder, const char *name, char *text, long room) {
  long file = lw_syscall(lw_SYS_openat, folder, (long)name, lw_O_CLOEXEC, 0, 0);
  long length = file < 0 ? 0 : lw_syscall(lw_SYS_read, file, (long)text, room - 1, 0, 0);
  text[lw_max(length, 0)] = 0;
  if (file >= 0)
    lw_syscall(lw_SYS_close, file, 0, 0, 0, 0);
}

/* The cores that a control group's quota comes to, rounded up. Version 2 has both numbers in one file. */
__attribute__((__noinline__, __cold__)) static long lw_quota_of(long groups, const char *path) {
  long quota, period, group = lw_syscall(lw_SYS_openat, groups, (long)path, lw_O_CLOEXEC, 0, 0);
  char text[48], *second = text;
  if (group < 0)
    return lw_most_threads;
  lw_read_file(group, "cpu.max", text, sizeof text);
  if (!*text)
    lw_read_file(group, "cpu.cfs_quota_us", text, sizeof text);
  quota = lw_leading_number(text);
  while (*second && *second != ' ')
    second++;
  if (!*second)
    lw_read_file(group, "cpu.cfs_period_us", second = text, sizeof text);
  period = lw_leading_number(second);
  lw_syscall(lw_SYS_close, group, 0, 0, 0, 0);
  return quota && period ? (quota + period - 1) / period : lw_most_threads;
}

/* The least quota of the groups that `listing` names, and of those above them. A line of it is `N:CONTROLLERS:/PATH`. */
__attribute__((__noinline__, __cold__)) static long lw_quota(const char *listing, const char *mount) {
  long least = lw_most_threads, groups = lw_syscall(lw_SYS_openat, lw_AT_FDCWD, (long)mount, lw_O_CLOEXEC, 0, 0);
  char text[1024], *at, *path = 0;
  if (groups < 0)
    return least;
  lw_read_file(lw_AT_FDCWD, listing, text, sizeof text);
  for (at = text; *at; at++) {
    const char was = *at;
    /* Version 2 names no controller. A hierarchy of version 1 is mounted in a folder named for its own. */
    if (!path && was == ':' && at[1] == ':')
      *(path = ++at) = '.';
    else if (!path && was == ':' && at[1] == 'c' && at[2] == 'p' && at[3] == 'u' && (at[4] == ',' || at[4] == ':'))
      path = at + 1;
    else if (path && was == ':' && at[1] == '/')
      *at = '/';
    else if (path && (was == '/' || was == '\n')) {
      *at = 0;
      least = lw_min(least, lw_quota_of(groups, path));
      *at = was;
    }
    path = was == '\n' ? 0 : path;
  }
  lw_syscall(lw_SYS_close, groups, 0, 0, 0, 0);
  return least;
}

typedef struct {
  unsigned long words[16];
} lw_signals;

/* Blocks all but the signals that a thread brings on itself, and gives the mask from before. New threads inherit that. */
__attribute__((__noinline__)) static lw_signals lw_block_signals(void) {
  const unsigned long faults = 1UL << lw_SIGILL | 1UL << lw_SIGTRAP | 1UL << lw_SIGBUS | 1UL << lw_SIGFPE | 1UL << lw_SIGSEGV | 1UL << lw_SIGSYS;
  lw_signals blocked = {{0}}, before = {{0}};
  lw_fill_signals(&blocked);
  blocked.words[0] &= ~(faults >> 1);
  lw_mask_signals(lw_SIG_BLOCK, &blocked, &before);
  return before;
}

static __inline__ void lw_restore_signals(const lw_signals *before) { lw_mask_signals(lw_SIG_SETMASK, before, 0); }

/* The address of a signal's handler. 0 and 1 are none. */
static __inline__ unsigned long lw_handler(long signal) {
  unsigned long action[4] = {0};
  lw_syscall(lw_SYS_rt_sigaction, signal, 0, (long)action, 8, 0);
  return action[0];
}

/* Whether the program catches one of these signals. Numbers 32 and 33 are the C library's. */
__attribute__((__noinline__, __cold__)) static int lw_catches(unsigned long signals) {
  long number;
  for (number = 1; number <= 64; number++)
    if (signals >> (number - 1) & 1 && number != 32 && number != 33 && lw_handler(number) > 1)
      return 1;
  return 0;
}

/* Whether the process is the child of a `fork`, with no `exec` since. The kernel's flags are the ninth field. */
__attribute__((__noinline__, __cold__)) static int lw_is_forked(void) {
  const long forked_without_exec = 0x40;
  char text[160], *at, *flags = 0;
  long field = 0;
  lw_read_file(lw_AT_FDCWD, "/proc/self/stat", text, sizeof text);
  for (at = text; *at; at++)
    if (*at == ')')
      field = 2;
    else if (*at == ' ' && ++field == 9)
      flags = at;
  return !flags || lw_leading_number(flags) & forked_without_exec;
}

/* 0 if that cannot be told. */
static long lw_threads_in_process(void) {
  unsigned status[64] = {0};
  lw_syscall(lw_SYS_statx, lw_AT_FDCWD, (long)"/proc/self/task", 0, lw_STATX_NLINK, (long)status);
  return lw_max((long)status[4] - 2, 0);
}

/* libgomp and clang's runtime both have these. They are null unless the program itself has brought one of the two in. */
static void lw_omp_start(void (*)(void *), void *, unsigned) __attribute__((__weakref__("GOMP_parallel_start")));
static void lw_omp_end(void) __attribute__((__weakref__("GOMP_parallel_end")));
static int lw_omp_in_parallel(void) __attribute__((__weakref__("omp_in_parallel")));
static int lw_omp_max_threads(void) __attribute__((__weakref__("omp_get_max_threads")));
static int lw_omp_thread(void) __attribute__((__weakref__("omp_get_thread_num")));
static int lw_omp_pause(int) __attribute__((__weakref__("omp_pause_resource_all")));
static __inline__ int lw_has_openmp(void) {
  return lw_omp_start && lw_omp_end && lw_omp_in_parallel && lw_omp_max_threads && lw_omp_thread;
}
