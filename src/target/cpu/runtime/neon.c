/* Special instructions for vectors of 16 bytes. */

static __inline__ lw_VECTOR lw_VECTOR_root(lw_VECTOR x) {
  __asm__("fsqrt %0.ARRANGEMENT, %0.ARRANGEMENT" : "+w"(x));
  return x;
}
