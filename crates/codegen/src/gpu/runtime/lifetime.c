/* From the first use of the device to the exit, or to the unloading of the module. */

/* It is one for the process where the link allows that, since some drivers fail if two threads start them at once. */
typedef struct {
  /* Large enough for a `pthread_mutex_t`, which begins as zeros. */
  long mutex[8];
  int is_taken;
} lw_device_lock;
extern lw_device_lock lw_lock __asm__("loopwright_device_lock");
__attribute__((__weak__)) lw_device_lock lw_lock;

static void lw_lock_device(void) {
  lw_mutex_lock(lw_lock.mutex);
  __atomic_store_n(&lw_lock.is_taken, 1, lw_relaxed);
}

static void lw_unlock_device(void) {
  __atomic_store_n(&lw_lock.is_taken, 0, lw_relaxed);
  lw_mutex_unlock(lw_lock.mutex);
}

/* The process that first used a device, from any file. Drivers do not survive a `fork`. */
extern int lw_owner __asm__("loopwright_device_owner");
__attribute__((__weak__)) int lw_owner;

/* Whether the driver has this file's kernels. */
static int lw_is_loaded;

/* Why this thread must keep away from the driver, or null. A driver calls `malloc`, which a signal may have interrupted. */
static const char *lw_must_keep_away(void) {
  lw_signals blocked = {{0}};
  int self = lw_getpid(), owner = 0;
  lw_mask_signals(lw_SIG_BLOCK, 0, &blocked);
  if (lw_catches(blocked.words[0]))
    return "it may be inside a signal handler";
  if (!__atomic_compare_exchange_n(&lw_owner, &owner, self, 0, lw_relaxed, lw_relaxed) && owner != self)
    return "the process was forked from one that uses the device";
  return 0;
}

/* Readies the device for this file. The threads that the driver starts inherit a mask that leaves signals to the program's. */
__attribute__((__noinline__, __cold__)) static const char *lw_prepare(void) {
  const lw_signals before = lw_block_signals();
  const char *failure = lw_device_bind();
  if (!failure && !lw_gpu.is_open && !(failure = lw_device_open()))
    __atomic_store_n(&lw_gpu.is_open, 1, lw_relaxed);
  if (!failure && !(failure = lw_device_enter())) {
    failure = lw_gpu.staging ? 0 : lw_allocate_staging(2L * lw_window_bytes);
    failure = failure ? failure : lw_device_load();
    lw_is_loaded = !failure;
    lw_device_leave();
  }
  lw_restore_signals(&before);
  return failure ? failure : lw_trouble();
}

/* Later nests run on the CPU, since the driver's own exit handlers come next. If some thread is in a nest, this is no unload. */
__attribute__((__cold__)) static void lw_release_device(void *nothing) {
  (void)nothing;
  __atomic_store_n(&lw_gpu.is_closed, 1, lw_relaxed);
  if (lw_owner != lw_getpid() || __atomic_load_n(&lw_lock.is_taken, lw_relaxed))
    return;
  lw_lock_device();
  if (lw_is_loaded && !lw_trouble() && !lw_device_enter()) {
    lw_device_unload();
    if (lw_gpu.staging)
      lw_free_kept_blocks(), lw_free_staging(), lw_device_close();
    lw_is_loaded = 0, lw_gpu.staging = 0;
    lw_device_leave();
  }
  lw_unlock_device();
}

/* Handlers run in reverse order. So this follows each step in which the driver may have added some. */
static void lw_release_at_exit(void) { lw_at_exit(lw_release_device, 0, &lw_module_handle ? lw_module_handle : 0); }
