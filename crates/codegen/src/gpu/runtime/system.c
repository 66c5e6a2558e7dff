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

extern void *lw_fopen(const char *, const char *) __asm__("fopen");

extern int lw_fscanf(void *, const char *, ...) __asm__("fscanf");

extern int lw_fclose(void *) __asm__("fclose");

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

/* Why the device is not used any more. After most errors, its state is unknown. */
static char lw_broken[128];

static const char *lw_give_up(const char *why) {
  if (!lw_broken[0])
    lw_snprintf(lw_broken, sizeof lw_broken, "%s", why);
  return lw_broken;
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
