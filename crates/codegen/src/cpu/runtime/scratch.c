/* Scratch memory. It comes from the kernel, since the program may have a `malloc` of its own, or be inside that. */

enum { lw_least_budget = 32 << 20 };

/* The bytes that a nest may take, if it touches so many of the program's. */
static __inline__ long lw_budget(long touched) { return lw_max(lw_least_budget, touched / 4); }

/* Fresh pages each cost a fault, so a block is kept for the next call. Threads mostly have places of their own. */
enum { lw_places = 16, lw_header = 64 };
typedef struct {
  long *blocks[lw_places];
  long bytes;
} lw_spare_blocks;
extern lw_spare_blocks lw_spare __asm__("loopwright_spare_VERSION");
__attribute__((__weak__, __visibility__("hidden"))) lw_spare_blocks lw_spare;
/* Puts a block, which begins with its size, or null in a place. Gives the one that was there. */
static long *lw_swap_spare(unsigned long place, long *block) {
  block = __atomic_exchange_n(&lw_spare.blocks[place % lw_places], block, lw_in_order);
  if (block)
    __atomic_sub_fetch(&lw_spare.bytes, *block, lw_relaxed);
  return block;
}
static void lw_unmap(long *block) {
  if (block)
    lw_munmap(block, (unsigned long)*block);
}
__attribute__((__destructor__, __cold__)) static void lw_drop_spares(void) {
  unsigned long place;
  for (place = 0; place < lw_places; place++)
    lw_unmap(lw_swap_spare(place, 0));
}

static __inline__ unsigned long lw_own_place(void) { return ((unsigned long)lw_errno() >> 12) % 17; }

/* Null if there is none. Either way `errno` stays. */
__attribute__((__noinline__)) static void *lw_allocate(long bytes) {
  long *block = lw_swap_spare(lw_own_place(), 0), whole = bytes + lw_header;
  if (block && *block >= whole)
    return (char *)block + lw_header;
  lw_unmap(block);
  block = bytes < 1L << 38 ? (long *)lw_map(whole, 0) : 0;
  if (!block)
    return 0;
  /* Huge pages spare a large buffer most of its faults. */
  if (whole >= 1L << 21)
    lw_syscall(lw_SYS_madvise, (long)block, whole, lw_MADV_HUGEPAGE, 0, 0);
  *block = whole;
  return (char *)block + lw_header;
}

static __inline__ long lw_usable_bytes(const void *memory) { return *(const long *)((const char *)memory - lw_header) - lw_header; }

__attribute__((__noinline__)) static void lw_deallocate(void *memory) {
  long *block = memory ? (long *)((char *)memory - lw_header) : 0;
  if (!block)
    return;
  if (__atomic_add_fetch(&lw_spare.bytes, *block, lw_relaxed) <= lw_least_budget)
    block = lw_swap_spare(lw_own_place(), block);
  else
    __atomic_sub_fetch(&lw_spare.bytes, *block, lw_relaxed);
  lw_unmap(block);
}

/* Whole cache lines, so that no two threads share one. */
static __inline__ long lw_padded(long bytes) { return (bytes | 63) + 1; }

/* The private arrays of one run of a nest. */
typedef struct {
  lw_cleanup cleanup;
  char *memory;
  long threads;
} lw_scratch;

/* Finds `common` bytes, and `each` for as many of the threads as the budget allows. Tells whether that is at least one. */
__attribute__((__noinline__)) static int lw_scratch_begin(lw_scratch *scratch, long common, long each, long threads, long budget) {
  scratch->threads = common > budget ? 0 : each ? lw_min(threads, (budget - common) / each) : threads;
  scratch->memory = scratch->threads ? (char *)lw_allocate(common + each * scratch->threads) : 0;
  if (scratch->memory)
    lw_on_jump(&scratch->cleanup, lw_deallocate, scratch->memory);
  return scratch->memory != 0;
}

__attribute__((__noinline__)) static void lw_scratch_end(lw_scratch *scratch) {
  lw_off_jump(&scratch->cleanup);
  lw_deallocate(scratch->memory);
}
