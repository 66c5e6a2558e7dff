/* The conversion of one vector type to another with wider elements. */

static __inline__ lw_WIDE lw_NARROW_to_WIDE(lw_NARROW x) {
  lw_WIDE wide = {EACH};
  return wide;
}
