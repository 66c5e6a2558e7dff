/* Support for the guards that read the user's data. When memory or their budget of it runs out, they fail. */

/* A set of indices, one bit each. */
typedef struct {
  unsigned char *bits;
  long least;
  int repeated;
} lw_seen;

static __inline__ lw_seen lw_seen_begin(long least, long greatest, long budget) {
  long bytes = lw_max(greatest - least, 0) / 8 + 1;
  lw_seen seen;
  seen.bits = bytes <= budget ? (unsigned char *)lw_allocate(bytes) : 0;
  seen.least = least;
  seen.repeated = !seen.bits;
  if (seen.bits)
    __builtin_memset(seen.bits, 0, (unsigned long)bytes);
  return seen;
}

static __inline__ void lw_seen_add(lw_seen *seen, long index) {
  long at = index - seen->least;
  if (!seen->repeated) {
    seen->repeated = seen->bits[at >> 3] >> (at & 7) & 1;
    seen->bits[at >> 3] |= (unsigned char)(1 << (at & 7));
  }
}

static __inline__ int lw_seen_end(const lw_seen *seen) {
  lw_deallocate(seen->bits);
  return seen->repeated;
}

typedef struct {
  lw_span span;
  /* What it belongs to. For rows, whether that is a table. */
  long tag;
  int written;
} lw_entry;

/* Its memory holds twice `room` entries, so that they can be sorted. */
typedef struct {
  lw_entry *entries;
  long count, room, most;
  int failed;
} lw_list;

/* While it grows, the old memory is there too. */
static __inline__ lw_list lw_list_begin(long budget) {
  lw_list list = {0, 0, 0, 0, 0};
  list.most = budget / (3 * (long)sizeof(lw_entry));
  return list;
}

static void lw_list_add(lw_list *list, lw_span span, long tag, int written) {
  lw_entry *entry;
  if (list->failed || span.begin >= span.end)
    return;
  if (list->count == list->room) {
    list->room = lw_min(4 * list->room + 4096, list->most);
    entry = list->count < list->room ? (lw_entry *)lw_allocate(2 * list->room * (long)sizeof *entry) : 0;
    if (entry && list->count)
      __builtin_memcpy(entry, list->entries, (unsigned long)list->count * sizeof *entry);
    lw_deallocate(list->entries);
    list->entries = entry;
    list->failed = !entry;
    if (!entry)
      return;
    /* A block from an earlier call may be larger. */
    list->room = lw_min(lw_usable_bytes(entry) / (2 * (long)sizeof *entry), list->most);
  }
  entry = list->entries + list->count++;
  entry->span = span;
  entry->tag = tag;
  entry->written = written;
}

/* A radix sort by first address, which takes linear time. Gives the half that holds the result. */
static lw_entry *lw_list_sort(lw_entry *from, lw_entry *to, long count) {
  unsigned long differing = 0;
  long at, sorted = 1;
  int shift;
  for (at = 1; at < count; at++) {
    differing |= (unsigned long)(from[at].span.begin ^ from[0].span.begin);
    sorted &= from[at - 1].span.begin <= from[at].span.begin;
  }
  for (shift = 0; shift < 64 && !sorted; shift += 8) {
    long starts[257] = {0};
    lw_entry *was = from;
    /* Flipping the top bit orders signed addresses. */
    unsigned long flip = shift == 56 ? 128 : 0;
    if (!(differing >> shift & 255))
      continue;
    for (at = 0; at < count; at++)
      starts[(((unsigned long)from[at].span.begin >> shift & 255) ^ flip) + 1]++;
    for (at = 1; at < 256; at++)
      starts[at] += starts[at - 1];
    for (at = 0; at < count; at++)
      to[starts[((unsigned long)from[at].span.begin >> shift & 255) ^ flip]++] = from[at];
    from = to;
    to = was;
  }
  return from;
}

/* Whether a span of a table overlaps another span, with either of them written. Frees the list. */
static int lw_list_collides(const lw_list *list) {
  const long lowest = -0x7fffffffffffffffL;
  long ends[4], at;
  int collides = list->failed, kind;
  const lw_entry *entries = collides || !list->count ? 0 : lw_list_sort(list->entries, list->entries + list->room, list->count);
  ends[0] = ends[1] = ends[2] = ends[3] = lowest;
  for (at = 0; entries && at < list->count; at++) {
    int own = 2 * (int)entries[at].tag + entries[at].written;
    for (kind = 0; kind < 4; kind++)
      collides |= (own | kind) == 3 && entries[at].span.begin < ends[kind];
    ends[own] = lw_max(ends[own], entries[at].span.end);
  }
  lw_deallocate(list->entries);
  return collides;
}
