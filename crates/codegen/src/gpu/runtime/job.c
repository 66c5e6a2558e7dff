/* One run of a nest on the device. After a failure each further step does nothing, and the program's memory
 * stays as it was until all has gone well. So the CPU can always take over. */

typedef struct {
  const char *place, *failure;
  /* Whether the failure is the device's, and not a result that would have differed. */
  int lacks_device;
  int is_locked, is_entered, saved_errno, count;
  lw_modes modes;
  lw_buffer *buffers;
  lw_pieces readable;
  long launches, started, sent, received;
} lw_job;

/* Large enough for a `pthread_mutex_t`, which begins as zeros. A kernel's arguments are shared among threads. */
static long lw_mutex[8];

/* The process that first used a device, from any file. Drivers do not survive a `fork`. */
extern int lw_owner __asm__("loopwright_device_owner");
__attribute__((__weak__)) int lw_owner;

static __inline__ int lw_goes_on(const lw_job *job) { return !job->failure; }

/* Takes the outcome of a call to the device. */
static int lw_step(lw_job *job, const char *failure) {
  if (failure && !job->failure) {
    job->failure = failure;
    job->lacks_device = 1;
  }
  return !job->failure;
}

static void lw_begin(lw_job *job, const char *place, lw_buffer *buffers, int count, int needs) {
  int self = lw_getpid(), owner = 0;
  __builtin_memset(job, 0, sizeof *job);
  __builtin_memset(buffers, 0, (unsigned long)count * sizeof *buffers);
  job->place = place;
  job->buffers = buffers;
  job->count = count;
  job->saved_errno = *lw_errno();
  job->modes = lw_get_modes();
  if (lw_traps(job->modes))
    job->failure = "floating-point exceptions are trapped";
  else if ((needs & (lw_needs_floats | lw_needs_doubles)) &&
           (!lw_rounds_to_nearest(job->modes) || ((needs & lw_needs_every_bit) && lw_flushes(job->modes))))
    job->failure = "the program has changed how numbers are rounded";
  else if (!__atomic_compare_exchange_n(&lw_owner, &owner, self, 0, lw_relaxed, lw_relaxed) && owner != self)
    job->failure = "the process was forked from one that uses the device";
  if (job->failure)
    return;
  job->is_locked = !lw_mutex_lock(lw_mutex);
  job->is_entered = lw_step(job, lw_broken[0] ? lw_broken : lw_device_enter(needs));
  if (job->is_entered && lw_step(job, lw_device_load()))
    job->readable = lw_readable_memory();
}

/* Makes room for so many elements of so many bytes. Those that the buffer had may be lost. */
static void lw_reserve(lw_job *job, int nth, long length, long element) {
  lw_buffer *buffer = &job->buffers[nth];
  long bytes = lw_times(lw_max(length, 1), element);
  void *address = buffer->address;
  if (job->failure || bytes <= buffer->bytes || (address && !lw_step(job, lw_device_wait())))
    return;
  buffer->address = 0;
  if ((!address || lw_step(job, lw_device_free(address))) && lw_step(job, lw_device_allocate(&address, bytes)))
    buffer->address = address;
  buffer->bytes = bytes;
  buffer->element = element;
}

/* Says that `length` elements from number `first` of a buffer on stand for those at `host`. */
static void lw_row(lw_job *job, int nth, int is_written, const void *host, long first, long length) {
  lw_buffer *buffer = &job->buffers[nth];
  lw_piece piece;
  if (job->failure || length <= 0)
    return;
  piece.host = (char *)host;
  piece.offset = first * buffer->element;
  piece.bytes = length * buffer->element;
  if (!lw_add_piece(is_written ? &buffer->written : &buffer->touched, piece, is_written ? 0 : 3 * piece.bytes))
    lw_step(job, lw_host_is_full);
}

/* `fills` tells whether the nest is sure to store to all the rows that it may write. */
static void lw_send(lw_job *job, int nth, int is_read, int fills) {
  lw_buffer *buffer = &job->buffers[nth];
  int remembers = buffer->written.count && !fills;
  if (job->failure || !buffer->touched.count || !(is_read || remembers))
    return;
  if (lw_can_read(&job->readable, &buffer->touched))
    lw_step(job, lw_upload(buffer, remembers, &job->sent));
  else
    job->failure = "some elements that it might use do not exist";
}

/* A variable as a buffer of one element. */
static void lw_send_scalar(lw_job *job, int nth, void *variable, long bytes) {
  lw_reserve(job, nth, 1, bytes);
  lw_row(job, nth, 1, variable, 0, 1);
  if (!job->failure)
    lw_step(job, lw_device_write(job->buffers[nth].address, 0, variable, bytes));
}

static __inline__ lw_argument lw_long_argument(long value) {
  lw_argument argument = {{0}, sizeof value};
  argument.value.integer = value;
  return argument;
}

static __inline__ lw_argument lw_double_argument(double value) {
  lw_argument argument = {{0}, sizeof value};
  argument.value.wide = value;
  return argument;
}

static __inline__ lw_argument lw_float_argument(float value) {
  lw_argument argument = {{0}, sizeof value};
  argument.value.narrow = value;
  return argument;
}

static __inline__ lw_argument lw_buffer_argument(const lw_job *job, int nth) {
  lw_argument argument = {{0}, sizeof(void *)};
  argument.value.address = job->buffers[nth].address;
  return argument;
}

/* `sizes` has the blocks along each axis, then the threads of one. A queue takes memory, so it is let run dry at times. */
static void lw_launch(lw_job *job, void **kernel, const char *name, const long *sizes, lw_argument *arguments,
                      unsigned count) {
  lw_grid grid;
  if (job->failure || (!*kernel && !lw_step(job, lw_device_find(kernel, name))))
    return;
  __builtin_memcpy(grid.blocks, sizes, sizeof grid.blocks);
  __builtin_memcpy(grid.block, sizes + 3, sizeof grid.block);
  grid.arguments = arguments;
  grid.count = count;
  if (!job->launches)
    job->started = lw_nanoseconds();
  if (lw_step(job, lw_device_launch(*kernel, &grid)) && ++job->launches % 1024 == 0)
    lw_step(job, lw_device_wait());
}

/* Only the host's library knows what `errno` is to be. */
static void lw_check_fault(lw_job *job, int nth) {
  int fault = 0;
  if (!job->failure && lw_step(job, lw_device_read(job->buffers[nth].address, 0, &fault, sizeof fault)) && fault)
    job->failure = "a mathematical function was outside its domain or range";
}

__attribute__((__noreturn__)) static void lw_stop(const lw_job *job, const char *why) {
  lw_dprintf(2, "%s: error: %s: %s\n", job->place, why, job->failure);
  lw_mutex_unlock(lw_mutex);
  lw_exit(1);
}

static void lw_receive(lw_job *job) {
  const char *level = lw_getenv("LOOPWRIGHT_TRACE");
  long nanoseconds = lw_step(job, lw_device_wait()) && job->launches ? lw_nanoseconds() - job->started : 0;
  int nth;
  for (nth = 0; nth < job->count && !job->failure; nth++)
    lw_step(job, lw_download_aside(&job->buffers[nth], &job->received));
  for (nth = 0; nth < job->count && !job->failure; nth++)
    if (!lw_step(job, lw_deliver(&job->buffers[nth], &job->received)))
      lw_stop(job, "the device was lost while it returned its results");
  if (!job->failure && level && level[0] == '2')
    lw_dprintf(2, "%s: sent %ld bytes, ran %ld kernels in %ld ns, received %ld bytes\n", job->place, job->sent,
               job->launches, nanoseconds, job->received);
}

/* Gives null if the results are in the program's memory, and otherwise why the CPU must run the nest. */
static const char *lw_finish(lw_job *job) {
  int nth;
  if (!job->failure)
    lw_receive(job);
  /* A failure from here on costs later nests the device, and this one nothing. */
  for (nth = 0; nth < job->count; nth++) {
    lw_buffer *buffer = &job->buffers[nth];
    if (buffer->address)
      lw_device_free(buffer->address);
    __builtin_free(buffer->touched.at);
    __builtin_free(buffer->written.at);
    lw_deallocate(buffer->before);
    lw_deallocate(buffer->after);
  }
  __builtin_free(job->readable.at);
  if (job->is_entered)
    lw_device_leave();
  if (job->lacks_device && lw_forced)
    lw_stop(job, "LOOPWRIGHT_FORCE insists on the device");
  if (job->is_locked)
    lw_mutex_unlock(lw_mutex);
  lw_set_modes(job->modes);
  *lw_errno() = job->saved_errno;
  return job->failure;
}

/* Leaves the reason to the trace of the CPU's fast version, which is asked next. */
static __inline__ int lw_pass_on(const char *why) {
  if (lw_tracing)
    __atomic_store_n(&lw_passed_on, why, lw_relaxed);
  return 0;
}
