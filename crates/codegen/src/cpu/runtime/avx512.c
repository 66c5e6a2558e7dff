/* Special instructions for vectors of 16 bytes or more. */

static __inline__ unsigned long lw_VECTOR_bits(lw_VECTOR mask) {
  unsigned long bits;
  __asm__("vpmovWIDTH2m %1, %0" : "=k"(bits) : "v"(mask));
  return bits;
}

static __inline__ lw_VECTOR lw_VECTOR_load_if(const ELEMENT *from, lw_MASK mask, lw_VECTOR rest) {
  __asm__("vmovdquBITS %1, %0%{%2%}" : "+v"(rest) : "m"(*(const lw_VECTOR *)from), "Yk"(lw_MASK_bits(mask)));
  return rest;
}

static __inline__ void lw_VECTOR_store_if(ELEMENT *to, lw_MASK mask, lw_VECTOR value) {
  __asm__("vmovdquBITS %1, %0%{%2%}" : "+m"(*(lw_VECTOR *)to) : "v"(value), "Yk"(lw_MASK_bits(mask)));
}

static __inline__ int lw_VECTOR_any(lw_VECTOR mask) { return lw_VECTOR_bits(mask) != 0; }

static __inline__ lw_VECTOR lw_VECTOR_root(lw_VECTOR x) {
  __asm__("vsqrtPACKED %0, %0" : "+v"(x));
  return x;
}

static __inline__ lw_VECTOR lw_VECTOR_ROUND(lw_VECTOR x) {
  __asm__("vrndscalePACKED $MODE, %0, %0" : "+v"(x));
  return x;
}

static __inline__ lw_VECTOR lw_VECTOR_pair_products(lw_VECTOR a, lw_VECTOR b) {
  __asm__("vpmaddwd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
  return a;
}
