/* Special instructions for vectors of 16 or 32 bytes. */

static __inline__ int lw_VECTOR_any(lw_VECTOR mask) {
  int any;
  __asm__("vpmovmskb %1, %0" : "=r"(any) : "x"(mask));
  return any;
}

static __inline__ int lw_VECTOR_all(lw_VECTOR mask) {
  return (unsigned)lw_VECTOR_any(mask) == (1UL << BYTES) - 1;
}

static __inline__ lw_VECTOR lw_VECTOR_root(lw_VECTOR x) {
  __asm__("vsqrtPACKED %0, %0" : "+x"(x));
  return x;
}

static __inline__ lw_VECTOR lw_VECTOR_ROUND(lw_VECTOR x) {
  __asm__("vroundPACKED $MODE, %0, %0" : "+x"(x));
  return x;
}

static __inline__ lw_VECTOR lw_VECTOR_pair_products(lw_VECTOR a, lw_VECTOR b) {
  __asm__("vpmaddwd %2, %1, %0" : "=x"(a) : "x"(a), "x"(b));
  return a;
}
