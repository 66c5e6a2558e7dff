/* Special instructions for vectors of 16 or 32 bytes, with elements of 4 or 8. */

static __inline__ lw_VECTOR lw_VECTOR_load_if(const ELEMENT *from, lw_MASK mask, lw_VECTOR rest) {
  lw_VECTOR loaded;
  __asm__("vpmaskmovWIDTH %1, %2, %0" : "=x"(loaded) : "m"(*(const lw_VECTOR *)from), "x"(mask));
  return lw_VECTOR_select(mask, loaded, rest);
}

static __inline__ void lw_VECTOR_store_if(ELEMENT *to, lw_MASK mask, lw_VECTOR value) {
  __asm__("vpmaskmovWIDTH %1, %2, %0" : "+m"(*(lw_VECTOR *)to) : "x"(value), "x"(mask));
}

static __inline__ int lw_VECTOR_any(lw_VECTOR mask) {
  int any;
  __asm__("vpmovmskb %1, %0" : "=r"(any) : "x"(mask));
  return any;
}

static __inline__ lw_VECTOR lw_VECTOR_root(lw_VECTOR x) {
  __asm__("vsqrtPACKED %0, %0" : "+x"(x));
  return x;
}
