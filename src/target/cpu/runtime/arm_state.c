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
