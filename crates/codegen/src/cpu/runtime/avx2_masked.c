/* Masked moves for vectors of 16 or 32 bytes, with elements of 4 or 8. */

static __inline__ lw_VECTOR lw_VECTOR_load_or_zero(const ELEMENT *from, lw_MASK mask) {
  lw_VECTOR loaded;
  __asm__("vpmaskmovWIDTH %1, %2, %0" : "=x"(loaded) : "m"(*(const lw_VECTOR *)from), "x"(mask));
  return loaded;
}

static __inline__ lw_VECTOR lw_VECTOR_load_if(const ELEMENT *from, lw_MASK mask, lw_VECTOR rest) {
  return lw_VECTOR_select(mask, lw_VECTOR_load_or_zero(from, mask), rest);
}

/* On some processors the masked store takes ten times as long as the plain one. */
static __inline__ void lw_VECTOR_store_if(ELEMENT *to, lw_MASK mask, lw_VECTOR value) {
  if (lw_MASK_all(mask))
    *(lw_VECTOR *)to = value;
  else
    __asm__("vpmaskmovWIDTH %1, %2, %0" : "+m"(*(lw_VECTOR *)to) : "x"(value), "x"(mask));
}
