/* The part of a probe that goes into the user's functions. It stands above preprocessed text, so it uses no
 * header and no macro. */

/* What a thread knows of a nest: how many more runs may pass untimed, if their sizes have no new bit set. */
struct loopwright_gate {
  long passes;
  unsigned long known_bits;
};

struct loopwright_run {
  long began, counted_before;
  struct loopwright_row *row;
  int nest, was_covered;
};

extern __thread struct loopwright_gate loopwright_gates[];
/* Whether a nest is running whose time takes in that of the loops which it calls. */
extern __thread int loopwright_covered;
/* Whether each nest is such a one. */
extern char loopwright_covers[];

/* `count` sizes follow, each a long. */
void loopwright_start(struct loopwright_run *run, int nest, int count, ...);
void loopwright_stop(struct loopwright_run *run);

/* Tells whether this run is to be timed. */
extern __inline__ __attribute__((__gnu_inline__, __always_inline__)) int
loopwright_enter(struct loopwright_run *run, int nest, unsigned long bits) {
  run->began = 0;
  run->was_covered = loopwright_covered;
  loopwright_covered |= loopwright_covers[nest];
  if (run->was_covered)
    return 0;
  if (__builtin_expect(loopwright_gates[nest].passes == 0 || bits & ~loopwright_gates[nest].known_bits, 0))
    return 1;
  loopwright_gates[nest].passes--;
  return 0;
}

extern __inline__ __attribute__((__gnu_inline__, __always_inline__)) void
loopwright_leave(struct loopwright_run *run) {
  loopwright_covered = run->was_covered;
  if (__builtin_expect(run->began != 0, 0))
    loopwright_stop(run);
}
