/* The greater or the lesser of two vectors, with AVX. Where the comparison fails, each gives the second. */

static __inline__ lw_VECTOR lw_VECTOR_greater(lw_VECTOR a, lw_VECTOR b) {
  __asm__("vMAXIMUM %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
  return a;
}

static __inline__ lw_VECTOR lw_VECTOR_lesser(lw_VECTOR a, lw_VECTOR b) {
  __asm__("vMINIMUM %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
  return a;
}
