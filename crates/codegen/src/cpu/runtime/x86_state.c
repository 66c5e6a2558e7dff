/* A thread's floating-point state on x86-64. */

typedef struct {
  unsigned sse;
  unsigned short x87;
} lw_modes;

static __inline__ lw_modes lw_get_modes(void) {
  lw_modes modes;
  __asm__ __volatile__("stmxcsr %0\n\tfnstcw %1" : "=m"(modes.sse), "=m"(modes.x87) : : "memory");
  return modes;
}

static __inline__ void lw_set_modes(lw_modes modes) {
  __asm__ __volatile__("ldmxcsr %0\n\tfldcw %1" : : "m"(modes.sse), "m"(modes.x87) : "memory");
}

/* The exceptions raised so far. Those of the x87 unit are cleared: C sees both units as one. */
static __inline__ unsigned lw_take_flags(void) {
  unsigned short x87;
  __asm__ __volatile__("fnstsw %0" : "=m"(x87) : : "memory");
  if (x87 & 63)
    __asm__ __volatile__("fnclex");
  return (lw_get_modes().sse | x87) & 63;
}

static __inline__ void lw_add_flags(unsigned flags) {
  lw_modes modes = lw_get_modes();
  modes.sse |= flags;
  lw_set_modes(modes);
}

/* Whether some exception would raise a signal. */
static __inline__ int lw_traps(lw_modes modes) { return (modes.sse & 0x1f80) != 0x1f80; }

static __inline__ int lw_rounds_to_nearest(lw_modes modes) { return !(modes.sse & 0x6000); }

/* Whether denormals count as zero. */
static __inline__ int lw_flushes(lw_modes modes) { return (modes.sse & 0x8040) != 0; }

/* Clears the flags that were raised since `before`, and tells whether there were any that C can see. */
static __inline__ int lw_drops_new_flags(lw_modes before) {
  if (!((lw_get_modes().sse ^ before.sse) & 0x3d))
    return 0;
  lw_set_modes(before);
  return 1;
}
