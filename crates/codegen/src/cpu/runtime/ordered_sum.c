/* A floating-point sum in vectors, with the bits of one that is added up in order.
 *
 * While a sum stays between two powers of two, each addition rounds its term to a multiple of the same unit, and is
 * otherwise exact. So the terms can be rounded first and added in any order. Only a term that lies halfway between two
 * multiples depends on the sum so far. */

/* Adds whole vectors of terms, or else tells that they have to be added one by one. */
static __inline__ int lw_VECTOR_add_at_once(ELEMENT *sum, const ELEMENT *terms, long count) {
  const int digits = BITS == 32 ? 24 : 53;
  const lw_VECTOR size = lw_VECTOR_fabs(lw_VECTOR_splat(*sum));
  const lw_VECTOR power = (lw_VECTOR)((lw_MASK)size >> (digits - 1) << (digits - 1));
  const lw_VECTOR shift = power * (ELEMENT)1.5, half = power / (ELEMENT)(1L << digits);
  lw_VECTOR totals = {0}, reaches = {0};
  lw_MASK ties = {0};
  ELEMENT total = 0, reach = 0, back;
  long at;
  for (at = 0; at < count; at += LANES) {
    const lw_VECTOR term = *(const lw_VECTOR *)(terms + at), rounded = (term + shift) - shift;
    ties |= (lw_MASK)(lw_VECTOR_fabs(term - rounded) == half);
    totals += rounded, reaches += lw_VECTOR_fabs(rounded);
  }
  for (at = 0; at < LANES; at++)
    total += totals[at], reach += reaches[at];
  /* No part of the sum is farther from the start than all terms of one sign. */
  back = (reach - (*sum < 0 ? -total : total)) / 2;
  if (lw_MASK_any(ties) || !(half[0] > (ELEMENT)(BITS == 32 ? 1e-30 : 1e-290) && reach < power[0] / 4 &&
                             back < size[0] - power[0] && reach - back < power[0] - (size[0] - power[0])))
    return 0;
  *sum += total;
  return 1;
}

/* Stretches grow while they succeed, and so do the pauses after failures. */
__attribute__((__noinline__))
static ELEMENT lw_VECTOR_add_in_order(ELEMENT start, const ELEMENT *terms, long count) {
  const long least = 8 * LANES, most = 128 * LANES;
  const lw_modes before = lw_get_modes();
  ELEMENT sum = start;
  long at = 0, end, stretch = least, pause = least;
  while (lw_rounds_to_nearest(before) && count - at >= least) {
    stretch = lw_min(stretch, (count - at) / LANES * LANES);
    if (lw_VECTOR_add_at_once(&sum, terms + at, stretch)) {
      at += stretch, stretch = lw_min(2 * stretch, most), pause = least;
      continue;
    }
    for (end = lw_min(at + pause, count); at < end; at++)
      sum += terms[at];
    stretch = least, pause = lw_min(2 * pause, most);
  }
  /* The rounding may raise flags that the sum does not. */
  __asm__ __volatile__("" : "+m"(sum));
  if (at && lw_drops_new_flags(before))
    sum = start, at = 0;
  __asm__ __volatile__("" : "+m"(sum));
  for (; at < count; at++)
    sum += terms[at];
  return sum;
}
