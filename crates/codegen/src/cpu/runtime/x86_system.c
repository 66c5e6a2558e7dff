/* The kernel's calls and the clock on x86-64. */

enum { lw_SYS_read = 0, lw_SYS_close = 3, lw_SYS_rt_sigaction = 13, lw_SYS_rt_sigprocmask = 14, lw_SYS_writev = 20, lw_SYS_sched_yield = 24 };
enum { lw_SYS_madvise = 28, lw_SYS_getpid = 39, lw_SYS_gettid = 186, lw_SYS_futex = 202 };
enum { lw_SYS_sched_getaffinity = 204, lw_SYS_openat = 257, lw_SYS_statx = 332 };

/* Not through the C library: this leaves `errno` alone, and a program may have a `read` or a `close` of its own. */
static __inline__ long lw_syscall(long number, long a, long b, long c, long d, long e) {
  register long fourth __asm__("r10") = d, fifth __asm__("r8") = e;
  __asm__ __volatile__("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth) : "rcx", "r11", "memory");
  return number;
}

/* Roughly nanoseconds, since the counter runs at 2 to 4 GHz. Only speed depends on it. */
static __inline__ long lw_now(void) { return (long)(__builtin_ia32_rdtsc() / 3); }

static __inline__ void lw_pause(void) { __asm__ __volatile__("pause"); }
