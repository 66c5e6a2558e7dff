/* Special instructions for vectors of 16 bytes. */

static __inline__ lw_VECTOR lw_VECTOR_root(lw_VECTOR x) {
  __asm__("sqrtPACKED %0, %0" : "+x"(x));
  return x;
}
