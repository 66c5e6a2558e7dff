/* A thread's floating-point state on AArch64. */

typedef struct {
  unsigned long control, status;
} lw_modes;

static __inline__ lw_modes lw_get_modes(void) {
  lw_modes modes;
  __asm__ __volatile__("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(modes.control), "=r"(modes.status) : : "memory");
  return modes;
}

static __inline__ void lw_set_modes(lw_modes modes) {
  __asm__ __volatile__("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(modes.control), "r"(modes.status) : "memory");
}

static __inline__ unsigned lw_take_flags(void) { return (unsigned)lw_get_modes().status; }

static __inline__ void lw_add_flags(unsigned flags) {
  lw_modes modes = lw_get_modes();
  modes.status |= flags;
  lw_set_modes(modes);
}

/* Whether some exception would raise a signal. */
static __inline__ int lw_traps(lw_modes modes) { return (modes.control & 0x9f00) != 0; }

static __inline__ int lw_rounds_to_nearest(lw_modes modes) { return !(modes.control & 0xc00000); }

/* Whether denormals count as zero. */
static __inline__ int lw_flushes(lw_modes modes) { return (modes.control & 0x1000000) != 0; }

/* Clears the flags that were raised since `before`, and tells whether there were any that C can see. */
static __inline__ int lw_drops_new_flags(lw_modes before) {
  if (!((lw_get_modes().status ^ before.status) & 0x1f))
    return 0;
  lw_set_modes(before);
  return 1;
}
