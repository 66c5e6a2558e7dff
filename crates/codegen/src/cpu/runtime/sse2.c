/* Special instructions for vectors of 16 bytes. */

static __inline__ int lw_VECTOR_any(lw_VECTOR mask) {
  int any;
  __asm__("pmovmskb %1, %0" : "=r"(any) : "x"(mask));
  return any;
}

static __inline__ int lw_VECTOR_all(lw_VECTOR mask) {
  return (unsigned)lw_VECTOR_any(mask) == (1UL << BYTES) - 1;
}

/* Where gcc 12 sees how masks of 64-bit lanes are made, it may merge them into a choice that SSE2 lacks, and crash. */
static __inline__ lw_VECTOR lw_VECTOR_opaque(lw_VECTOR mask) {
  __asm__("" : "+x"(mask));
  return mask;
}

static __inline__ lw_VECTOR lw_VECTOR_root(lw_VECTOR x) {
  __asm__("sqrtPACKED %0, %0" : "+x"(x));
  return x;
}

static __inline__ lw_VECTOR lw_VECTOR_pair_products(lw_VECTOR a, lw_VECTOR b) {
  __asm__("pmaddwd %1, %0" : "+x"(a) : "x"(b));
  return a;
}

/* The product adds up one bit for each four bytes, since SSE2 cannot count bits. */
static __inline__ int lw_VECTOR_count(lw_VECTOR mask) {
  unsigned bits = (unsigned)lw_VECTOR_any(mask);
  if (BITS >= 32)
    return (int)((bits & 0x1111) * 0x1111 >> 12 & 15) * 32 / BITS;
  return __builtin_popcount(bits) / (BITS / 8);
}
