/* The kernel's calls and the clock on AArch64. */

enum { lw_SYS_read = 63, lw_SYS_close = 57, lw_SYS_rt_sigaction = 134, lw_SYS_rt_sigprocmask = 135, lw_SYS_writev = 66, lw_SYS_sched_yield = 124 };
enum { lw_SYS_madvise = 233, lw_SYS_getpid = 172, lw_SYS_gettid = 178, lw_SYS_futex = 98 };
enum { lw_SYS_sched_getaffinity = 123, lw_SYS_openat = 56, lw_SYS_statx = 291 };

/* Not through the C library: this leaves `errno` alone, and a program may have a `read` or a `close` of its own. */
static __inline__ long lw_syscall(long number, long a, long b, long c, long d, long e) {
  register long call __asm__("x8") = number, first __asm__("x0") = a, second __asm__("x1") = b;
  register long third __asm__("x2") = c, fourth __asm__("x3") = d, fifth __asm__("x4") = e;
  __asm__ __volatile__("svc 0" : "+r"(first) : "r"(call), "r"(second), "r"(third), "r"(fourth), "r"(fifth) : "memory");
  return first;
}

/* Roughly nanoseconds. Only speed depends on it. */
static __inline__ long lw_now(void) {
  long ticks, frequency;
  __asm__ __volatile__("mrs %0, cntvct_el0\n\tmrs %1, cntfrq_el0" : "=r"(ticks), "=r"(frequency));
  return ticks * (1000000000 / (frequency + 1) + 1);
}

static __inline__ void lw_pause(void) { __asm__ __volatile__("isb"); }
