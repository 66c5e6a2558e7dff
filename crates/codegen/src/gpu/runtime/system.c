/* What the host needs of the C library to reach a device. The rules of `cpu/runtime/core.c` hold here too. */

extern void *lw_dlopen(const char *, int) __asm__("dlopen");

extern void *lw_dlsym(void *, const char *) __asm__("dlsym");

extern int lw_snprintf(char *, unsigned long, const char *, ...) __asm__("snprintf");

extern int lw_dprintf(int, const char *, ...) __asm__("dprintf");

extern int lw_getpid(void) __asm__("getpid");

extern int lw_mutex_lock(void *) __asm__("pthread_mutex_lock");

extern int lw_mutex_unlock(void *) __asm__("pthread_mutex_unlock");

extern void lw_exit(int) __asm__("exit") __attribute__((__noreturn__));

extern int lw_read_clock(int, long *) __asm__("clock_gettime");

extern int lw_at_exit(void (*)(void *), void *, void *) __asm__("__cxa_atexit");

extern int lw_count_processors(void) __asm__("get_nprocs_conf");

static long lw_nanoseconds(void) {
  long now[2] = {0, 0};
  lw_read_clock(1, now); /* CLOCK_MONOTONIC */
  return now[0] * 1000000000 + now[1];
}

/* Libraries are loaded at run time, so that the program also starts where there are none. */
static void *lw_library(const char *name) { return lw_dlopen(name, 2); /* RTLD_NOW */ }

/* Sets a pointer to a function, and tells whether the library has it. */
static int lw_bind(void *library, void *pointer, const char *name) {
  void *function = lw_dlsym(library, name);
  __builtin_memcpy(pointer, &function, sizeof function);
  return function != 0;
}

/* Which of so many devices to take. The ranks of an MPI job on one machine take them in turn. */
static long lw_own_device(long count) {
  const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"};
  const char *rank = 0;
  unsigned long nth;
  for (nth = 0; nth < sizeof names / sizeof *names && !rank; nth++)
    rank = lw_getenv(names[nth]);
  return lw_leading_number(rank) % lw_max(count, 1);
}

/* Some of the device's memory. */
typedef struct {
  void *address;
  long bytes;
} lw_block;

enum { lw_most_kept_blocks = 32 };

/* What the objects of a module share. The lock guards all but the last four members. */
typedef struct {
  void *device, *context, *queue;
  /* What an OpenCL device says of its floats and of its doubles. */
  unsigned long floats, doubles;
  /* All copies pass through this memory of the host. */
  char *staging;
  lw_block kept[lw_most_kept_blocks];
  unsigned long last_kept;
  /* Why the device is not used any more. After most errors, its state is unknown. */
  char trouble[128];
  int is_broken, is_open, is_closed;
  /* The microseconds that it would have saved, had it been open. */
  long forgone;
} lw_device_state;
extern lw_device_state lw_gpu __asm__("loopwright_device_VERSION");
__attribute__((__weak__, __visibility__("hidden"))) lw_device_state lw_gpu;

static __inline__ const char *lw_trouble(void) { return __atomic_load_n(&lw_gpu.is_broken, lw_acquire) ? lw_gpu.trouble : 0; }

static const char *lw_give_up(const char *why) {
  if (!lw_trouble())
    lw_snprintf(lw_gpu.trouble, sizeof lw_gpu.trouble, "%s", why);
  __atomic_store_n(&lw_gpu.is_broken, 1, lw_release);
  return lw_gpu.trouble;
}

/* Like all that the interfaces to devices define, it gives null or the reason for a failure. */
static const char *lw_returned(const char *call, int code) {
  char why[128];
  if (!code)
    return 0;
  lw_snprintf(why, sizeof why, "%s failed with error %d", call, code);
  return lw_give_up(why);
}

/* A smaller problem may still fit. */
static const char lw_device_is_full[] = "the device has too little memory";

static const char lw_host_is_full[] = "the host has too little memory for the copies";

enum { lw_needs_floats = 1, lw_needs_doubles = 2, lw_needs_every_bit = 4 };

/* The most parameters that the mapping gives a kernel. */
enum { lw_most_arguments = 128 };

typedef struct {
  union {
    void *address;
    long integer;
    double wide;
    float narrow;
  } value;
  unsigned long bytes;
} lw_argument;

typedef struct {
  long blocks[3], block[3];
  lw_argument *arguments;
  unsigned count;
} lw_grid;
