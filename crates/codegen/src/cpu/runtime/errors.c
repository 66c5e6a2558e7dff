/* `errno` in a nest whose library calls may leave different values there. */

/* Of the errors that library calls reported, the one that the original order would have left. */
typedef struct {
  long stamp[24];
  int value;
  char busy;
} lw_errors;

static __inline__ lw_errors lw_errors_begin(void) {
  lw_errors errors = {{-1}, 0, 0};
  errors.value = *lw_errno();
  *lw_errno() = 0;
  return errors;
}

__attribute__((__noinline__)) static void lw_errors_note(lw_errors *errors, const long *stamp, int length) {
  int level = 0;
  while (__atomic_test_and_set(&errors->busy, lw_acquire))
    /* A signal handler may have jumped away from the thread that has the lock. */
    if (lw_is_abandoned())
      return;
  while (level < length && stamp[level] == errors->stamp[level])
    level++;
  if (level < length && stamp[level] > errors->stamp[level]) {
    for (; level < length; level++)
      errors->stamp[level] = stamp[level];
    errors->value = *lw_errno();
  }
  __atomic_clear(&errors->busy, lw_release);
  *lw_errno() = 0;
}

static __inline__ void lw_errors_end(const lw_errors *errors) { *lw_errno() = errors->value; }
