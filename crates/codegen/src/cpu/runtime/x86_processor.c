/* Which version of a nest this processor runs. */

enum { lw_sse2 = 1, lw_avx2, lw_avx512 };

/* The widest instructions that the processor has and the kernel saves the registers of, up to those that the user allows. */
__attribute__((__noinline__, __cold__)) static int lw_ask_processor(void) {
  const unsigned xsave_and_avx = 3u << 27, avx2 = 1u << 5, avx512_f_dq_bw_vl = 3u << 16 | 3u << 30;
  const char *most = lw_getenv("LOOPWRIGHT_VECTOR_BITS");
  const long bits = most ? lw_leading_number(most) : 512;
  unsigned a, b, c, d, saved;
  __asm__ __volatile__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
  if ((c & xsave_and_avx) != xsave_and_avx)
    return lw_sse2;
  __asm__ __volatile__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  __asm__ __volatile__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
  if (bits < 256 || (saved & 6) != 6 || !(b & avx2))
    return lw_sse2;
  return bits < 512 || (saved & 0xe0) != 0xe0 || (b & avx512_f_dq_bw_vl) != avx512_f_dq_bw_vl ? lw_avx2 : lw_avx512;
}

static __inline__ int lw_instructions(void) {
  static int known;
  int found = __atomic_load_n(&known, lw_relaxed);
  if (!found)
    __atomic_store_n(&known, found = lw_ask_processor(), lw_relaxed);
  return found;
}
