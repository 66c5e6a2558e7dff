/* What the support code takes from the C library. glibc from 2.34 on and musl have all of it in the library itself,
 * so that no link needs a flag. */

enum { lw_PROT_NONE = 0, lw_PROT_READ = 1, lw_PROT_WRITE = 2, lw_MADV_HUGEPAGE = 14 };
enum { lw_MAP_PRIVATE = 2, lw_MAP_ANONYMOUS = 0x20, lw_MAP_STACK = 0x20000 };

enum { lw_SIGILL = 4, lw_SIGTRAP = 5, lw_SIGBUS = 7, lw_SIGFPE = 8, lw_SIGSEGV = 11, lw_SIGSYS = 31 };
enum { lw_SIG_BLOCK = 0, lw_SIG_SETMASK = 2, lw_PTHREAD_CANCEL_DISABLE = 1 };

enum { lw_FUTEX_WAIT_PRIVATE = 128, lw_FUTEX_WAKE_PRIVATE = 129, lw_AT_FDCWD = -100, lw_O_CLOEXEC = 0x80000, lw_STATX_NLINK = 4 };

/* Memory is mapped through the library, so that sanitizers hear of it. */
extern void *lw_mmap(void *, unsigned long, int, int, int, long) __asm__("mmap");

extern int lw_munmap(void *, unsigned long) __asm__("munmap");

extern int lw_mprotect(void *, unsigned long, int) __asm__("mprotect");

extern int lw_fill_signals(void *) __asm__("sigfillset");

extern int lw_mask_signals(int, const void *, void *) __asm__("sigprocmask");

extern int lw_attributes_begin(void *) __asm__("pthread_attr_init");

extern int lw_attributes_end(void *) __asm__("pthread_attr_destroy");

extern int lw_set_stack(void *, void *, unsigned long) __asm__("pthread_attr_setstack");
extern int lw_create_thread(unsigned long *, const void *, void *(*)(void *), void *) __asm__("pthread_create");
extern int lw_join_thread(unsigned long, void **) __asm__("pthread_join");
extern int lw_create_key(unsigned *, void (*)(void *)) __asm__("pthread_key_create");
extern int lw_delete_key(unsigned) __asm__("pthread_key_delete");
extern int lw_set_key(unsigned, const void *) __asm__("pthread_setspecific");
static __inline__ int lw_has_threads(void) { return 1; }

extern int lw_set_cancel_state(int, int *) __asm__("pthread_setcancelstate");

/* This is glibc's `pthread_atfork`, which would not link without the start files. An unload forgets the module's handlers. */
static int lw_at_fork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((__weakref__("__register_atfork")));
extern void *lw_module_handle __asm__("__dso_handle") __attribute__((__weak__, __visibility__("hidden")));
static __inline__ int lw_watch_forks(void (*before)(void)) {
  return lw_at_fork && &lw_module_handle && !lw_at_fork(before, 0, 0, lw_module_handle);
}

/* Where the linker has put the start of this program or library. */
extern const char lw_module_header __asm__("__ehdr_start") __attribute__((__weak__, __visibility__("hidden")));
static __inline__ unsigned long lw_module_start(void) { return (unsigned long)&lw_module_header; }

/* Only glibc has this function, and only its `longjmp` runs the cleanups of the frames that it leaves. */
static int lw_only_in_glibc(void) __attribute__((__weakref__("__pthread_unwind_next")));

extern void lw_push_cleanup(void *, void (*)(void *), void *) __asm__("_pthread_cleanup_push");
extern void lw_pop_cleanup(void *, int) __asm__("_pthread_cleanup_pop");
static __inline__ int lw_jumps_clean_up(void) { return lw_only_in_glibc != 0; }

typedef struct {
  long opaque[4];
} lw_cleanup;

/* Has `clean` called if a signal handler jumps out of the frame that holds `cleanup`. */
static __inline__ void lw_on_jump(lw_cleanup *cleanup, void (*clean)(void *), void *argument) {
  if (lw_jumps_clean_up())
    lw_push_cleanup(cleanup, clean, argument);
}

static __inline__ void lw_off_jump(lw_cleanup *cleanup) {
  if (lw_jumps_clean_up())
    lw_pop_cleanup(cleanup, 0);
}

/* Fresh pages, or null. */
__attribute__((__noinline__, __cold__)) static char *lw_map(long bytes, int flags) {
  int saved = *lw_errno();
  void *memory = lw_mmap(0, (unsigned long)bytes, lw_PROT_READ | lw_PROT_WRITE, lw_MAP_PRIVATE | lw_MAP_ANONYMOUS | flags, -1, 0);
  *lw_errno() = saved;
  return memory == (void *)-1L ? 0 : (char *)memory;
}
