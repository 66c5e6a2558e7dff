/* Special instructions for vectors of 16 bytes. */

static __inline__ int lw_VECTOR_any(lw_VECTOR mask) {
  __asm__("umaxv %b0, %0.16b" : "+w"(mask));
  return mask[0] != 0;
}

static __inline__ int lw_VECTOR_all(lw_VECTOR mask) {
  __asm__("uminv %b0, %0.16b" : "+w"(mask));
  return mask[0] != 0;
}

static __inline__ lw_VECTOR lw_VECTOR_root(lw_VECTOR x) {
  __asm__("fsqrt %0.ARRANGEMENT, %0.ARRANGEMENT" : "+w"(x));
  return x;
}

static __inline__ lw_VECTOR lw_VECTOR_ROUND(lw_VECTOR x) {
  __asm__("frintMODE %0.ARRANGEMENT, %0.ARRANGEMENT" : "+w"(x));
  return x;
}
