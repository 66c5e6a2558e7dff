/* Packing with a permutation, for vectors of 32 bytes. An element of 8 bytes counts as two of 4. */

typedef unsigned lw_words __attribute__((__vector_size__(32)));

/* Digit n of the result, in base 16, says which word word n is to be taken from. */
static __inline__ lw_words lw_permuted(lw_words x, unsigned digits) {
  const lw_words shifts = {0, 4, 8, 12, 16, 20, 24, 28};
  __asm__("vpermd %1, %2, %0" : "=x"(x) : "x"(x), "x"(digits >> shifts));
  return x;
}

static __inline__ unsigned lw_signs(lw_words mask) {
  unsigned signs;
  __asm__("vmovmskps %1, %0" : "=r"(signs) : "x"(mask));
  return signs;
}

static __inline__ int lw_VECTOR_count(lw_VECTOR mask) {
  return __builtin_popcount(lw_signs((lw_words)mask)) / (BITS / 32);
}

static __inline__ void lw_VECTOR_pack(ELEMENT *to, lw_MASK mask, lw_VECTOR value) {
  /* For each four bits, the places of those that are set. */
  static const unsigned short places[16] = {0x0, 0x0,  0x1,  0x10,  0x2,  0x20,  0x21,  0x210,
                                            0x3, 0x30, 0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
  unsigned signs = lw_signs((lw_words)mask), low = signs & 15;
  if (signs == 255) {
    *(lw_VECTOR *)to = value;
  } else if (signs) {
    unsigned digits = places[low] | (places[signs >> 4] + 0x4444u) << 4 * __builtin_popcount(low);
    lw_VECTOR_store_if(to, lw_VECTOR_first(lw_MASK_count(mask)), (lw_VECTOR)lw_permuted((lw_words)value, digits));
  }
}

static __inline__ lw_VECTOR lw_VECTOR_unpack(const ELEMENT *from, lw_MASK mask) {
  /* For each four bits, how many are set below each. */
  static const unsigned short ranks[8] = {0x0, 0x1110, 0x1100, 0x2210, 0x1000, 0x2110, 0x2100, 0x3210};
  unsigned signs = lw_signs((lw_words)mask);
  unsigned high = ranks[signs >> 4 & 7] + 0x1111u * (unsigned)__builtin_popcount(signs & 15);
  if (signs == 255)
    return *(const lw_VECTOR *)from;
  lw_VECTOR next = lw_VECTOR_load_or_zero(from, lw_VECTOR_first(lw_MASK_count(mask)));
  return lw_VECTOR_keep(mask, (lw_VECTOR)lw_permuted((lw_words)next, ranks[signs & 7] | high << 16));
}
