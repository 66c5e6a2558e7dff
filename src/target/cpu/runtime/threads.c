/* Support for parallel loops. */

/* OpenMP's threads do not survive `fork`, and a child that waits for them hangs. */
extern int lw_atfork(void (*)(void), void (*)(void), void (*)(void)) __asm__("pthread_atfork");
static int lw_forked;
static void lw_note_fork(void) { lw_forked = 1; }
__attribute__((__constructor__)) static void lw_watch_forks(void) { lw_atfork(0, 0, lw_note_fork); }

/* How far each task advances a loop that spans `length`, or 0 if threads would not pay. It is a
 * multiple of `unit` and ignores the number of threads, so that results cannot depend on that. */
static __inline__ long lw_chunk(long length, long unit, long work) {
  long units = (length + unit - 1) / unit;
  long tasks = lw_forced ? 64 : work < 131072 ? 1 : lw_min(work / 8192, 512);
  return lw_forked || tasks < 2 || units < 2 ? 0 : (units + tasks - 1) / tasks * unit;
}

/* What a loop's threads take from the thread that started them, and what they give back. */
typedef struct {
  lw_modes modes;
  unsigned flags;
  int error;
} lw_team;

static __inline__ lw_team lw_team_begin(void) {
  lw_team team;
  team.modes = lw_get_modes();
  team.flags = 0;
  team.error = 0;
  return team;
}

/* Gives the thread's own state, to be put back by `lw_team_leave`. */
static __inline__ lw_team lw_team_join(const lw_team *team) {
  lw_team own;
  own.flags = lw_take_flags();
  own.modes = lw_get_modes();
  own.error = *lw_errno();
  lw_set_modes(team->modes);
  *lw_errno() = 0;
  return own;
}

static __inline__ void lw_team_leave(lw_team *team, lw_team own) {
  __atomic_fetch_or(&team->flags, lw_take_flags(), lw_relaxed);
  if (*lw_errno())
    __atomic_store_n(&team->error, *lw_errno(), lw_relaxed);
  *lw_errno() = own.error;
  lw_set_modes(own.modes);
  lw_add_flags(own.flags);
}

static __inline__ void lw_team_end(const lw_team *team) {
  lw_add_flags(team->flags);
  if (team->error)
    *lw_errno() = team->error;
}
