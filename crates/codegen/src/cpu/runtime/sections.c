/* The sections of memory that a loop on threads uses, as its inspector finds them, and the test that they are apart. */

enum { lw_dimensions = 4 };

/* The bytes of `first`, repeated along each dimension, and moved on by `step` in each iteration of the loop. */
typedef struct {
  lw_span first, whole;
  long step, strides[lw_dimensions], counts[lw_dimensions];
  int is_listed;
} lw_section;

/* Whose a section is. The arrays of one family are members of the same structs, and so share no byte. */
typedef struct {
  unsigned char array, family, writes, is_divided;
  /* A bit for each array with which it may share the elements of one iteration. */
  unsigned long twins;
} lw_use;

/* One run of a loop. */
typedef struct {
  const lw_use *uses;
  lw_section *sections;
  long slots, trips;
  /* The sections that belong to single iterations, and if `lists_rows` also the rows that are only read. */
  lw_list list;
  int lists_rows, has_failed;
  /* For each byte of the scratch arrays, whether it has been written, and a stack of those that have. */
  char *marks;
  long *trail, trail_length, *places;
  /* The iterations that are complete. */
  long done;
} lw_loop_job;

/* Sums of a few of these cannot overflow. */
static const long lw_farthest = 1L << 50;

/* Widens a span to hold `count` copies that are `stride` apart. */
static lw_span lw_stretched(lw_loop_job *job, lw_span span, long stride, long count) {
  const long reach = lw_times(stride, count - 1);
  job->has_failed |= reach > lw_farthest || reach < -lw_farthest;
  span.begin += lw_min(reach, 0), span.end += lw_max(reach, 0);
  return span;
}

static __inline__ lw_span lw_hull(lw_span a, lw_span b) {
  if (a.begin >= a.end)
    return b;
  a.begin = lw_min(a.begin, b.begin), a.end = lw_max(a.end, b.end);
  return a;
}

/* `shape` has an offset, a length, the step, and a stride and a count for each dimension. `one` gets the span of one
 * iteration. Tells whether the section has any bytes. */
static int lw_read_shape(lw_loop_job *job, const void *base, const long *shape, lw_section *section, lw_span *one) {
  const long begin = (long)((unsigned long)base + (unsigned long)shape[0]);
  int nth;
  for (nth = 0; nth < lw_dimensions; nth++)
    if ((section->counts[nth] = shape[4 + 2 * nth]) <= 0)
      return 0;
  if (begin > lw_farthest << 8 || begin < -lw_farthest)
    return job->has_failed = 1, 0;
  section->first.begin = begin, section->first.end = begin + shape[1];
  section->step = shape[2], section->is_listed = 0;
  for (*one = section->first, nth = 0; nth < lw_dimensions; nth++)
    if ((section->strides[nth] = shape[3 + 2 * nth]))
      *one = lw_stretched(job, *one, section->strides[nth], section->counts[nth]);
  section->whole = section->step ? lw_stretched(job, *one, section->step, job->trips) : *one;
  return 1;
}

__attribute__((__noinline__)) static void lw_note_exact(lw_loop_job *job, long slot, const void *base, const long *shape) {
  lw_span one;
  lw_read_shape(job, base, shape, job->sections + slot, &one);
}

static __inline__ void lw_note_variable(lw_loop_job *job, long slot, const void *address, long bytes) {
  job->sections[slot].first = job->sections[slot].whole = lw_rows(address, 0, 0, bytes);
}

/* Widens a slot's section to hold this one. Gives the bytes of that over all iterations. */
__attribute__((__noinline__)) static lw_span lw_note_range(lw_loop_job *job, long slot, const void *base, const long *shape) {
  lw_section own = {{0, 0}, {0, 0}, 0, {0}, {0}, 0}, *all = job->sections + slot;
  lw_span one;
  if (lw_read_shape(job, base, shape, &own, &one))
    all->first = lw_hull(all->first, one), all->whole = lw_hull(all->whole, own.whole), all->step = own.step;
  return own.whole;
}

/* The same for one without a step, in a few instructions, since a loop may come here. */
__attribute__((__always_inline__)) static __inline__ lw_span lw_note_fixed(lw_loop_job *job, long slot, const void *base, const long *shape) {
  lw_section *all = job->sections + slot;
  unsigned long begin = (unsigned long)base + (unsigned long)shape[0], end = begin + (unsigned long)shape[1];
  lw_span own = {0, 0};
  int nth;
  if (shape[2])
    return lw_note_range(job, slot, base, shape);
#pragma GCC unroll 4
  for (nth = 0; nth < lw_dimensions; nth++) {
    const long reach = lw_times(shape[3 + 2 * nth], lw_max(shape[4 + 2 * nth], 1) - 1);
    if (shape[4 + 2 * nth] <= 0)
      return own;
    begin += (unsigned long)lw_min(reach, 0), end += (unsigned long)lw_max(reach, 0);
  }
  own.begin = (long)begin, own.end = (long)end;
  if (own.begin < all->whole.begin || own.end > all->whole.end || own.begin >= own.end) {
    job->has_failed |= own.end > lw_farthest << 8 || own.begin < -lw_farthest || own.begin >= own.end;
    all->first = all->whole = lw_hull(all->whole, own);
  }
  return own;
}

/* Lists a span, or joins it to the last one. `owner` is the iteration, or -1 for all. */
__attribute__((__noinline__)) static void lw_list_span(lw_loop_job *job, long slot, long owner, lw_span span) {
  const long tag = owner * 256 + job->uses[slot].family;
  const int writes = job->uses[slot].writes;
  job->sections[slot].is_listed = 1;
  if (job->list.count && !job->list.failed && span.begin < span.end) {
    lw_entry *last = job->list.entries + job->list.count - 1;
    if (last->tag == tag && last->written == writes && span.begin <= last->span.end && last->span.begin <= span.end) {
      last->span = lw_hull(last->span, span);
      return;
    }
  }
  lw_list_add(&job->list, span, tag, writes);
}

__attribute__((__always_inline__)) static __inline__ void lw_note_listed(lw_loop_job *job, long slot, const void *base, long owner, const long *shape) {
  lw_list_span(job, slot, owner, lw_note_fixed(job, slot, base, shape));
}

__attribute__((__always_inline__)) static __inline__ void lw_note_row(lw_loop_job *job, long slot, const void *base, const long *shape) {
  const lw_span own = lw_note_fixed(job, slot, base, shape);
  if (job->lists_rows)
    lw_list_span(job, slot, -1, own);
}

/* Here the shape is one of numbers, which must all lie in a range. */
__attribute__((__noinline__)) static void lw_note_limit(lw_loop_job *job, long least, long most, const long *shape) {
  lw_section all;
  lw_span one;
  if (lw_read_shape(job, 0, shape, &all, &one))
    job->has_failed |= all.whole.begin < least || all.whole.end - 1 > most;
}

/* A positive stride times any number in a range, perhaps without zero. */
typedef struct {
  long stride, least, most;
  int skips_zero;
} lw_term;

/* Whether some sum of the terms, whose strides descend, lies between two numbers. When out of fuel it says so. */
static int lw_can_sum_to(const lw_term *terms, long count, long least, long most, long *fuel) {
  long nth, below = 0, above = 0, last;
  if (!count)
    return least <= 0 && 0 <= most;
  for (nth = 1; nth < count; nth++)
    below += terms[nth].stride * terms[nth].least, above += terms[nth].stride * terms[nth].most;
  last = lw_min(terms->most, lw_floor(most - below, terms->stride));
  for (nth = lw_max(terms->least, -lw_floor(above - least, terms->stride)); nth <= last; nth++)
    if ((nth || !terms->skips_zero) &&
        (--*fuel < 0 || lw_can_sum_to(terms + 1, count - 1, least - nth * terms->stride, most - nth * terms->stride, fuel)))
      return 1;
  return 0;
}

static long lw_add_term(lw_term *terms, long count, long stride, long least, long most, int skips_zero) {
  lw_term term;
  long at;
  if (!stride || (!least && !most))
    return count;
  term.stride = stride < 0 ? -stride : stride, term.skips_zero = skips_zero;
  term.least = stride < 0 ? -most : least, term.most = stride < 0 ? -least : most;
  for (at = 0; at < count; at++)
    if (terms[at].stride == term.stride && !skips_zero)
      return terms[at].least += term.least, terms[at].most += term.most, count;
  for (; at && terms[at - 1].stride < term.stride; at--)
    terms[at] = terms[at - 1];
  terms[at] = term;
  return count + 1;
}

/* Whether two sections share a byte, which is a linear equation in their counters. `apart` asks for two iterations. */
static int lw_meet(const lw_section *a, const lw_section *b, long trips, int apart) {
  lw_term terms[2 * lw_dimensions + 2];
  long nth, count = 0, fuel = 4096;
  for (nth = 0; nth < lw_dimensions; nth++) {
    count = lw_add_term(terms, count, a->strides[nth], 0, a->counts[nth] - 1, 0);
    count = lw_add_term(terms, count, b->strides[nth], 1 - b->counts[nth], 0, 0);
  }
  if (a->step == b->step)
    count = lw_add_term(terms, count, a->step, 1 - trips, trips - 1, apart);
  else
    count = lw_add_term(terms, lw_add_term(terms, count, a->step, 0, trips - 1, 0), b->step, 1 - trips, 0, 0);
  return lw_can_sum_to(terms, count, b->first.begin - a->first.end + 1, b->first.end - a->first.begin - 1, &fuel);
}

/* The same for two shapes, such as views of one matrix whose rows lie among one another. */
static int lw_boxes_meet(const void *first, const long *first_shape, const void *second, const long *second_shape) {
  lw_loop_job job;
  lw_section a, b;
  lw_span one;
  int both;
  job.has_failed = 0, job.trips = 1;
  both = lw_read_shape(&job, first, first_shape, &a, &one) && lw_read_shape(&job, second, second_shape, &b, &one);
  return job.has_failed || (both && lw_meet(&a, &b, 1, 0));
}

/* False if, in some order of its dimensions, each stride passes over all that the smaller ones reach. */
static int lw_box_repeats(const long *shape) {
  long nth, other, reach;
  for (nth = 0; nth < lw_dimensions; nth++) {
    const long stride = shape[3 + 2 * nth];
    for (reach = shape[1], other = 0; other < lw_dimensions; other++)
      if (shape[3 + 2 * other] < stride || (shape[3 + 2 * other] == stride && other < nth))
        reach += lw_min(lw_repeat(shape[3 + 2 * other], shape[4 + 2 * other] - 1), lw_farthest);
    if (shape[4 + 2 * nth] > 1 && stride < reach)
      return 1;
  }
  return 0;
}

/* The same as `lw_meet` for a section and the listed ones of another slot. */
static int lw_meets_listed(const lw_loop_job *job, long slot, long listed) {
  lw_section own = {{0, 0}, {0, 0}, 0, {0}, {0}, 0};
  const lw_entry *entry;
  for (entry = job->list.entries; entry && entry < job->list.entries + job->list.count; entry++) {
    own.first = entry->span;
    if ((entry->tag & 255) == job->uses[listed].family && entry->written == job->uses[listed].writes &&
        lw_overlap(entry->span, job->sections[slot].whole) && lw_meet(job->sections + slot, &own, job->trips, 0))
      return 1;
  }
  return 0;
}

/* Whether a slot clashes with one of the first so many. */
__attribute__((__noinline__)) static int lw_clashes(const lw_loop_job *job, long slot, long others) {
  const lw_section *own = job->sections + slot;
  const lw_use use = job->uses[slot];
  while (others--) {
    const lw_section *other = job->sections + others;
    const int is_same = job->uses[others].array == use.array;
    const int is_twin = job->uses[others].array < 64 && use.twins >> job->uses[others].array & 1;
    if ((!use.writes && !job->uses[others].writes) || (is_same ? !use.is_divided : job->uses[others].family == use.family) ||
        (own->is_listed && other->is_listed) || !lw_overlap(own->whole, other->whole))
      continue;
    if (own->is_listed     ? lw_meets_listed(job, others, slot)
        : other->is_listed ? lw_meets_listed(job, slot, others)
                           : lw_meet(own, other, job->trips, is_same || is_twin))
      return 1;
  }
  return 0;
}

/* Whether listed sections of different owners overlap where something is written. Chains of them count as one. */
static int lw_owners_clash(const lw_list *list) {
  const lw_entry *first = list->count ? lw_list_sort(list->entries, list->entries + list->room, list->count) : 0;
  long at, end = 0;
  int is_written = 0, is_shared = 0;
  for (at = 0; at < list->count && !(is_written && is_shared); at++) {
    if (!at || first[at].span.begin >= end)
      is_written = is_shared = 0, end = first[at].span.end;
    else
      is_shared |= first[at].tag != first[at - 1].tag;
    is_written |= first[at].written, is_shared |= first[at].tag < 0;
    end = lw_max(end, first[at].span.end);
  }
  return is_written && is_shared;
}

static __inline__ void lw_job_begin(lw_loop_job *job, const lw_use *uses, lw_section *sections, long slots, long trips) {
  __builtin_memset(job, 0, sizeof *job);
  __builtin_memset(sections, 0, (unsigned long)slots * sizeof *sections);
  job->uses = uses, job->sections = sections, job->slots = slots, job->trips = trips;
  job->list = lw_list_begin(lw_least_budget);
}

/* Whether the iterations may run side by side, as far as the sections tell. */
__attribute__((__noinline__)) static int lw_is_apart(const lw_loop_job *job) {
  long slot;
  for (slot = 0; slot < job->slots && !job->has_failed; slot++)
    if (lw_clashes(job, slot, slot + 1))
      return 0;
  return !job->has_failed && !job->list.failed;
}

static __inline__ int lw_is_apart_with_list(const lw_loop_job *job) { return lw_is_apart(job) && !lw_owners_clash(&job->list); }

/* The rows of different tables may lie among one another, which only a list of them can tell from an overlap. Prepares
 * for that, unless it has been tried. */
static int lw_list_rows(lw_loop_job *job) {
  __builtin_memset(job->sections, 0, (unsigned long)job->slots * sizeof *job->sections);
  job->list.count = 0;
  return !job->lists_rows++;
}

/* The kernel copies this call's set of signals before it finds the call invalid. */
__attribute__((__noinline__)) static int lw_probe(const void *place) {
  const long invalid = -22;
  return lw_syscall(lw_SYS_rt_sigprocmask, -1, (long)((unsigned long)place & ~7UL), 0, 8, 0) == invalid;
}

/* Whether a place can be read. `page` is that of the last one which could. */
static __inline__ int lw_is_readable(unsigned long *page, const void *place) {
  const unsigned long known = *page;
  *page = (unsigned long)place & ~4095UL;
  return *page == known || lw_probe(place);
}
