/* Calls a generated kernel with several sizes, layouts and kinds of data, and prints a hash of each result.
 *
 * `program write FILE` is for the reference build, which traps at undefined behaviour. It notes in FILE which calls
 * are valid, what they touch and which floating-point flags they raise. `program read FILE` makes only those, with guard
 * pages around what they touch and with the arrays that they do not store to read-only, and tells of any other flag. */
#include "harness.h"
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

enum { CALLS = 9, MOST_ARRAYS = 16, PAGE = 4096, MARGIN = 16, MOST_TOUCHES = 40000000 };

__attribute__((weak)) void __asan_poison_memory_region(const volatile void *, size_t);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *, size_t);

static struct array {
  char *data, *mapping;
  long bytes;
  struct kind kind;
  int rank, may_overlap;
} arrays[MOST_ARRAYS];

/* For each array, the bytes from `begin` to `end` hold all that is touched. */
static struct footprint {
  int is_valid, flags, is_written[MOST_ARRAYS];
  long begin[MOST_ARRAYS], end[MOST_ARRAYS];
} footprints[CALLS], *footprint;

static struct call call;
static enum { ORDINARY, TIES, SPECIAL } data;
static int count, is_reference, is_near_miss, hugs_end;
static unsigned long state, hash, touches;
static sigjmp_buf invalid;

static long below(long limit) {
  state = state * 6364136223846793005UL + 1442695040888963407UL;
  return limit > 0 ? (long)(state >> 33) % limit : 0;
}

static void add_to_hash(unsigned long bits) { hash = (hash ^ bits ^ hash >> 29) * 0x9E3779B97F4A7C15UL; }

/* The sign and payload of a NaN may differ. */
void keep(long double value) {
  unsigned long bits[2] = {0, 0};
  double parts[2] = {(double)value, isfinite((double)value) ? (double)(value - (double)value) : 0};
  if (!isnan(value))
    memcpy(bits, parts, sizeof bits);
  add_to_hash(isnan(value) ? 1 : bits[0]), add_to_hash(bits[1]);
}

static void keep_array(const struct array *array) {
  for (const char *at = array->data; at < array->data + array->bytes; at += array->kind.bytes) {
    unsigned long bits = 0;
    if (array->kind.bytes > 8) {
      keep(*(const long double *)at);
      continue;
    }
    memcpy(&bits, at, (size_t)array->kind.bytes);
    int is_nan = array->kind.bytes == 4 ? (bits & 0x7FFFFFFF) > 0x7F800000 : bits << 1 > 0x7FFUL << 53;
    add_to_hash(array->kind.family == REAL && is_nan ? 1 : bits);
  }
}

static double real_value(void) {
  static const double special[] = {0.0, -0.0, 0.0, -0.0, NAN, INFINITY, -INFINITY, 1e-310, 1e-40, 3e38};
  static const double ties[] = {0.0, 0.0, -0.0, 1, -1, 2, -2};
  if (data == SPECIAL && !below(call.side))
    return special[below(sizeof special / sizeof *special)];
  return data == ORDINARY ? (double)(below(4000) - 1500) / 1001 : ties[below(sizeof ties / sizeof *ties)];
}

static void fill(const struct array *array) {
  struct kind kind = array->kind;
  for (char *at = array->data; at < array->data + array->bytes; at += kind.bytes) {
    if (kind.family == REAL) {
      double value = real_value();
      kind.bytes == 4 ? (*(float *)at = (float)value) : kind.bytes == 8 ? (*(double *)at = value) : (*(long double *)at = value);
      continue;
    }
    long spread = data == TIES ? 3 : 60, value = below(spread) - (kind.family == SIGNED ? spread / 3 : 0);
    if (data == SPECIAL && (kind.family == UNSIGNED || kind.bytes < 4))
      value = (long)(state ^ state >> 31);
    value = kind.family == TRUTH ? value & 1 : value;
    memcpy(at, &value, (size_t)kind.bytes);
  }
}

static long mapped_bytes(const struct array *array) { return (array->bytes / PAGE + 4) * PAGE; }

/* One end of what is touched lies at the edge of a page. */
static struct array *new_array(struct kind kind, long length) {
  struct array *array = &arrays[count];
  long edge = hugs_end ? footprint->end[count] : footprint->begin[count];
  *array = (struct array){.bytes = length * kind.bytes, .kind = kind};
  array->mapping = mmap(0, (size_t)mapped_bytes(array), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  array->data = array->mapping + 2L * PAGE - edge % PAGE;
  count++;
  return array;
}

static void note(long nth, long begin, long end) {
  if (!footprint->end[nth] || begin < footprint->begin[nth])
    footprint->begin[nth] = begin;
  if (end > footprint->end[nth])
    footprint->end[nth] = end;
}

/* In C, all exists that lies between a pointer and an element that is reached from it. */
static void *handed_over(const struct array *array, long offset) {
  note(array - arrays, offset, offset);
  return array->data + offset;
}

void *elements(struct kind kind, int rank, int width, int may_overlap) {
  for (const struct array *it = arrays; may_overlap && is_near_miss && it < arrays + count; it++) {
    const long offsets[] = {0, 0, 1, -1, 2, 7, -9, call.pitch, call.n};
    if (it->may_overlap && it->rank == rank && !memcmp(&it->kind, &kind, sizeof kind) && !below(2))
      return handed_over(it, (MARGIN + offsets[below(sizeof offsets / sizeof *offsets)]) * kind.bytes);
  }
  long length = rank == 1 ? 4 * call.side : rank == 2 ? call.side * call.side : call.side * call.side * call.side;
  struct array *array = new_array(kind, width * length + 2L * MARGIN + call.side);
  array->rank = rank, array->may_overlap = may_overlap;
  fill(array);
  return handed_over(array, (long)MARGIN * kind.bytes);
}

void adopt(struct kind kind, void *array, unsigned long bytes) {
  arrays[count] = (struct array){.data = array, .bytes = (long)bytes, .kind = kind};
  fill(&arrays[count++]);
}

void *rows(void *elements, unsigned long bytes) {
  static char *tables[MOST_ARRAYS][1024];
  static int used;
  char **table = tables[used++ % MOST_ARRAYS];
  int is_reversed = (int)below(2);
  for (long row = 0; row < call.side; row++)
    table[row] = (char *)elements + (is_reversed ? call.side - 1 - row : row) * call.side * (long)bytes;
  if (is_near_miss && below(2)) {
    long row = below(call.n), other = below(call.n);
    table[row] = table[other] + below(2) * (long)bytes;
  }
  return (void *)table;
}

/* A permutation, or for a near miss numbers that repeat. */
void *indices(void) {
  int *index = (int *)new_array(KIND(int), 4 * call.side)->data;
  for (long at = 0; at < 4 * call.side; at++) {
    long other = below(at < call.n ? at + 1 : call.n);
    index[at] = index[other];
    if (at < call.n)
      index[other] = (int)(is_near_miss && !below(9) ? other : at);
  }
  return index;
}

/* For a near miss, some rows end before they begin. */
void *row_starts(void) {
  int *start = (int *)new_array(KIND(int), call.side)->data;
  for (long row = 1; row < call.side; row++)
    start[row] = (int)(is_near_miss && !below(9) ? below(start[row - 1]) : start[row - 1] + below(7));
  return start;
}

void seal(void) {
  for (int nth = 0; nth < count; nth++) {
    const struct array *array = &arrays[nth];
    if (array->mapping && !footprint->is_written[nth])
      mprotect(array->mapping, (size_t)mapped_bytes(array), PROT_READ);
    if (!array->mapping || is_reference)
      continue;
    long begin = array->data + footprint->begin[nth] - array->mapping, all = mapped_bytes(array);
    long end = array->data + footprint->end[nth] - array->mapping, after = (end + PAGE - 1) / PAGE * PAGE;
    if (__asan_poison_memory_region) {
      __asan_poison_memory_region(array->mapping, (size_t)begin);
      __asan_poison_memory_region(array->mapping + end, (size_t)(all - end));
    }
    mprotect(array->mapping, (size_t)(begin / PAGE * PAGE), PROT_NONE);
    mprotect(array->mapping + after, (size_t)(all - after), PROT_NONE);
  }
  errno = 0;
  feclearexcept(FE_ALL_EXCEPT);
}

void *touch(const void *address, unsigned long bytes) {
  for (int nth = 0; nth < count; nth++) {
    long begin = (long)address - (long)arrays[nth].data, end = begin + (long)bytes;
    if (begin < 0 || end > arrays[nth].bytes)
      continue;
    note(nth, begin, end);
    if (++touches < MOST_TOUCHES)
      return (void *)address;
  }
  siglongjmp(invalid, 1);
}

/* Notes the first store to an array. Any other signal rules the call out. */
static void on_signal(int signal, siginfo_t *about, void *context) {
  (void)context;
  for (int nth = 0; nth < count && signal == SIGSEGV; nth++) {
    size_t bytes = (size_t)mapped_bytes(&arrays[nth]);
    if (arrays[nth].mapping && (size_t)about->si_addr - (size_t)arrays[nth].mapping < bytes) {
      footprint->is_written[nth] = 1;
      mprotect(arrays[nth].mapping, bytes, PROT_READ | PROT_WRITE);
      return;
    }
  }
  siglongjmp(invalid, signal);
}

/* clang does not keep to the original's flags, with or without Loopwright. */
static int new_flags(void) {
  int raised = fetestexcept(FE_ALL_EXCEPT);
  footprint->flags = is_reference ? raised : footprint->flags;
#ifdef __clang__
  return 0;
#else
  return raised & ~footprint->flags;
#endif
}

/* In the processor's time, so that a busy machine rules out no call. */
static void limit_time(int seconds) { setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = seconds}, 0); }

/* From no iterations to the greatest sizes. Every third call is a near miss. */
static void choose_call(int nth) {
  state = plan.seed * CALLS + (unsigned long)nth;
  long most = nth < 2 ? 4 : nth < 5 ? 24 : nth < 8 ? 80 : plan.n + plan.m, least = nth < 2 ? -1 : nth < 8 ? 3 : most;
  long n = least + below(most - least), m = below(3) ? least + below(most - least) : n;
  call.n = n < plan.n ? n : plan.n - below(plan.n / 4);
  call.m = m < plan.m ? m : plan.m - below(plan.m / 4);
  call.side = (call.n > call.m ? call.n : call.m) + 8;
  is_near_miss = nth % 3 == 1, hugs_end = (int)below(3), data = below(2) ? ORDINARY : below(2) ? TIES : SPECIAL;
  const long pitches[] = {call.side, call.side, call.m, call.m - 1, 1, 0}, strides[] = {1, 1, 2, 0, 3};
  call.pitch = pitches[below(is_near_miss ? 6 : 2)];
  call.stride = strides[below(is_near_miss ? 5 : 1)];
  call.steps = below(nth < 5 ? 5 : nth < 8 ? 70 : 14);
  call.slack = below(6);
}

static void make_call(int nth) {
  count = 0, hash = 0, touches = 0, footprint = &footprints[nth];
  choose_call(nth);
  if (!sigsetjmp(invalid, 1)) {
    limit_time(is_reference);
    try_kernel(&call);
    add_to_hash((unsigned long)errno);
    if (new_flags())
      printf("new flags %#x in ", new_flags());
    footprint->is_valid = 1;
  }
  limit_time(0);
  for (const struct array *it = arrays; it < arrays + count; it++) {
    if (it->mapping && __asan_unpoison_memory_region)
      __asan_unpoison_memory_region(it->mapping, (size_t)mapped_bytes(it));
    if (it->mapping)
      mprotect(it->mapping, (size_t)mapped_bytes(it), PROT_READ);
    keep_array(it);
    if (it->mapping)
      munmap(it->mapping, (size_t)mapped_bytes(it));
  }
  if (footprint->is_valid)
    printf("call %d, n = %ld, m = %ld: %016lx\n", nth, call.n, call.m, hash), fflush(stdout);
}

int main(int words, char **word) {
  const int traps[] = {SIGILL, SIGTRAP, SIGFPE, SIGSEGV, SIGBUS, SIGVTALRM, SIGABRT};
  is_reference = words == 3 && !strcmp(word[1], "write");
  FILE *file = words == 3 ? fopen(word[2], is_reference ? "w" : "r") : 0;
  if (!file || (!is_reference && !fread(footprints, sizeof footprints, 1, file)))
    return fprintf(stderr, "usage: %s write|read FILE\n", word[0]), 2;
  for (size_t nth = 0; is_reference && nth < sizeof traps / sizeof *traps; nth++)
    sigaction(traps[nth], &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, 0);
  for (int nth = 0; nth < CALLS; nth++)
    if (is_reference || footprints[nth].is_valid)
      make_call(nth);
  return (is_reference && !fwrite(footprints, sizeof footprints, 1, file)) | fclose(file);
}
