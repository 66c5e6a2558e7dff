/* The conversion of one vector type to another, element by element. */

static __inline__ lw_RESULT lw_SOURCE_to_RESULT(lw_SOURCE x) {
  lw_RESULT result = {EACH};
  return result;
}
