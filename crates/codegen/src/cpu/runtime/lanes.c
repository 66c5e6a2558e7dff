/* The vector operations that need special instructions, lane by lane for where there are none.
 * An idle lane loads from a spare place, or stores to one, since a branch on it could not be foreseen. */

static __inline__ lw_VECTOR lw_VECTOR_load_if(const ELEMENT *from, lw_MASK mask, lw_VECTOR rest) {
  static const ELEMENT spare[LANES] = {0};
  const ELEMENT *places[2];
  lw_VECTOR loaded = {0};
  int lane;
  if (lw_MASK_all(mask))
    return *(const lw_VECTOR *)from;
  places[0] = from, places[1] = spare;
#pragma GCC unroll 4
  for (lane = 0; lane < LANES; lane++)
    loaded[lane] = places[mask[lane] + 1][lane];
  return lw_VECTOR_select(mask, loaded, rest);
}

static __inline__ lw_VECTOR lw_VECTOR_load_or_zero(const ELEMENT *from, lw_MASK mask) {
  const lw_VECTOR zeros = {0};
  return lw_VECTOR_load_if(from, mask, zeros);
}

static __inline__ void lw_VECTOR_store_if(ELEMENT *to, lw_MASK mask, lw_VECTOR value) {
  ELEMENT spare[LANES], *places[2];
  int lane;
  if (lw_MASK_all(mask)) {
    *(lw_VECTOR *)to = value;
    return;
  }
  places[0] = to, places[1] = spare;
#pragma GCC unroll 4
  for (lane = 0; lane < LANES; lane++)
    places[mask[lane] + 1][lane] = value[lane];
}

/* Every instruction set has its own for vectors that are larger than a word. */
static __inline__ int lw_VECTOR_any(lw_VECTOR mask) {
  unsigned long word = 0;
  __builtin_memcpy(&word, &mask, sizeof mask < sizeof word ? sizeof mask : sizeof word);
  return word != 0;
}

static __inline__ int lw_VECTOR_all(lw_MASK mask) { return !lw_MASK_any(~mask); }

static __inline__ int lw_VECTOR_count(lw_VECTOR mask) {
  int lane, count = 0;
#pragma GCC unroll 16
  for (lane = 0; lane < LANES; lane++)
    count -= (int)mask[lane];
  return count;
}

/* The active lanes go to neighbouring elements. */
static __inline__ void lw_VECTOR_pack(ELEMENT *to, lw_MASK mask, lw_VECTOR value) {
  ELEMENT spare[LANES], *places[2];
  long lane, count = 0;
  if (!lw_MASK_any(mask))
    return;
  if (lw_MASK_all(mask)) {
    *(lw_VECTOR *)to = value;
    return;
  }
  places[0] = to, places[1] = spare;
#pragma GCC unroll 16
  for (lane = 0; lane < LANES; count -= mask[lane++])
    places[mask[lane] + 1][count] = value[lane];
}

/* The active lanes come from neighbouring elements. The others are zero. */
static __inline__ lw_VECTOR lw_VECTOR_unpack(const ELEMENT *from, lw_MASK mask) {
  static const ELEMENT zeros[LANES] = {0};
  const ELEMENT *places[2];
  lw_VECTOR value = {0};
  long lane, count = 0;
  places[0] = from, places[1] = zeros;
  if (lw_MASK_all(mask))
    return *(const lw_VECTOR *)from;
#pragma GCC unroll 16
  for (lane = 0; lane < LANES; count -= mask[lane++])
    value[lane] = places[mask[lane] + 1][count];
  return value;
}

static __inline__ lw_VECTOR lw_VECTOR_root(lw_VECTOR x) {
  int lane;
  for (lane = 0; lane < LANES; lane++)
    x[lane] = BUILTIN_SQRT(x[lane]);
  return x;
}

static __inline__ lw_VECTOR lw_VECTOR_ROUND(lw_VECTOR x) {
  int lane;
  for (lane = 0; lane < LANES; lane++)
    x[lane] = BUILTIN_ROUND(x[lane]);
  return x;
}

static __inline__ lw_VECTOR lw_VECTOR_pair_products(lw_VECTOR a, lw_VECTOR b) {
  int lane;
  for (lane = 0; lane < LANES; lane++)
    a[lane] = (ELEMENT)lw_pair_products((unsigned)a[lane], (unsigned)b[lane]);
  return a;
}
