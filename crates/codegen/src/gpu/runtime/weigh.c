/* Whether a nest gains from the device, against our own version for the CPU. Times are in microseconds. The figures are
 * estimates, meant to err against the device. */

/* To start the driver and to end it, and what each run of a nest takes besides its copies and kernels. */
enum { lw_start_time = 600000, lw_job_time = 100 };

/* The bytes that one thread stages in that time, and the most that all of them bring over the bus. */
enum { lw_bytes_of_a_thread = 5000, lw_bytes_of_the_bus = 20000 };

/* Small gains earn the start once they add up to so many starts. A program that ends just then loses that part of its time. */
enum { lw_starts_to_earn = 8 };

enum { lw_has_threads_on_cpu = 1, lw_is_exact = 2 };

static long lw_processors(void) {
  static int known;
  if (!__atomic_load_n(&known, lw_relaxed))
    __atomic_store_n(&known, lw_count_processors(), lw_relaxed);
  return lw_max(__atomic_load_n(&known, lw_relaxed), 1);
}

/* Gives null, or why the CPU is to run it. One thread does `pace` of the `work` in a microsecond. Unless the two versions are sure
 * to give the same bits, the choice depends only on the sizes and the machine, so that equal calls give equal results. */
__attribute__((__noinline__)) static const char *lw_weigh(long work, long pace, long kernels, long bytes, int traits) {
  const long threads = !(traits & lw_has_threads_on_cpu) ? 1 : traits & lw_is_exact ? lw_threads() : lw_processors();
  const long copies = bytes / lw_min(threads * lw_bytes_of_a_thread, lw_bytes_of_the_bus);
  const long gain = work / (pace * threads) - (lw_job_time + copies + kernels);
  /* Without any work it declines even when forced, since the footprints may then be of any size. */
  if (lw_forced && work)
    return 0;
  if (gain <= 0)
    return "the copies and launches would take longer than the work";
  if (gain > lw_start_time)
    return lw_trouble();
  if (traits & lw_is_exact && (__atomic_load_n(&lw_gpu.is_open, lw_relaxed) ||
                               __atomic_add_fetch(&lw_gpu.forgone, gain, lw_relaxed) > (long)lw_starts_to_earn * lw_start_time))
    return lw_trouble();
  return "it would not repay the start of the device";
}
