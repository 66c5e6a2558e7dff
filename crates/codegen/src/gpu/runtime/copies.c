/* The pieces of the host's memory that a buffer on the device stands for, and how they get there and back.
 * A buffer travels window by window: while one half of the staging memory is under way, threads fill or empty the other. */

typedef struct {
  char *host;
  long offset, bytes;
} lw_piece;

/* In the order of their offsets. */
typedef struct {
  lw_piece *at;
  long count;
} lw_pieces;

typedef struct {
  /* `before` has what was sent. It is there only if the nest may leave some of `written` alone. */
  lw_block block, before;
  long bytes, element;
  lw_pieces touched, written;
} lw_buffer;

/* Joins the piece to the last one if both lie alike on either side, with at most `gap` bytes between them. */
static int lw_add_piece(lw_pieces *list, lw_piece piece, long gap) {
  if (list->count) {
    lw_piece *last = &list->at[list->count - 1];
    long distance = piece.offset - last->offset;
    if ((long)piece.host - (long)last->host == distance && distance - last->bytes <= gap) {
      last->bytes = distance + piece.bytes;
      return 1;
    }
  }
  /* The room doubles at each power of two. */
  if (!(list->count & (list->count - 1))) {
    void *longer = __builtin_realloc(list->at, (unsigned long)(2 * list->count + 1) * sizeof piece);
    if (!longer)
      return 0;
    list->at = (lw_piece *)longer;
  }
  list->at[list->count++] = piece;
  return 1;
}

/* The first piece that ends after an offset, or the end of the list. */
static const lw_piece *lw_piece_from(const lw_pieces *list, long offset) {
  long low = 0, high = list->count;
  while (low < high) {
    long middle = (low + high) / 2;
    if (list->at[middle].offset + list->at[middle].bytes <= offset)
      low = middle + 1;
    else
      high = middle;
  }
  return list->at + low;
}

/* A half of the staging memory, and what a thread copies at a time. */
enum { lw_window_bytes = 4 << 20, lw_part_bytes = 64 << 10 };

/* The bytes of a buffer from `begin` to `end`, as `staged` has them. */
typedef struct {
  const lw_pieces *list;
  long begin, end, element;
  char *staged, *before;
  int is_missing;
} lw_window;

/* The copies of one run of a nest. */
typedef struct {
  long threads, windows, sent, received;
} lw_traffic;

/* Goes on to the next pieces, in the other half of the staging memory. Tells whether there are any. */
static int lw_next_window(lw_window *window, long bytes, lw_traffic *traffic) {
  const lw_piece *first = lw_piece_from(window->list, window->end), *last = window->list->at + window->list->count - 1;
  if (first > last)
    return 0;
  window->begin = lw_max(window->end, first->offset);
  window->end = lw_min(window->begin + bytes, last->offset + last->bytes);
  window->staged = lw_gpu.staging + traffic->windows++ % 2 * lw_window_bytes;
  return 1;
}

/* Has `visit` called for what each piece has between two offsets. */
__attribute__((__always_inline__)) static __inline__ void
lw_each_piece(lw_window *window, long first, long last, void (*visit)(lw_window *, char *, long, long)) {
  const lw_piece *piece = lw_piece_from(window->list, first), *end = window->list->at + window->list->count;
  for (; piece < end && piece->offset <= last; piece++) {
    const long begin = lw_max(piece->offset, first), bytes = lw_min(piece->offset + piece->bytes, last + 1) - begin;
    visit(window, piece->host + (begin - piece->offset), begin - window->begin, bytes);
  }
}

/* A footprint may hold elements that the nest would skip, and which therefore need not exist. */
static void lw_gather_piece(lw_window *window, char *host, long at, long bytes) {
  unsigned long page;
  for (page = (unsigned long)host & ~4095UL; page < (unsigned long)host + (unsigned long)bytes; page += 4096)
    if (!page || !lw_probe((const void *)page)) {
      __atomic_store_n(&window->is_missing, 1, lw_relaxed);
      return;
    }
  __builtin_memcpy(window->staged + at, host, (unsigned long)bytes);
}

/* An element that the nest left alone may be another thread's, or constant, so it must not be stored to. */
__attribute__((__always_inline__)) static __inline__ void
lw_store_changes(char *host, const char *before, const char *after, long bytes, unsigned long element) {
  unsigned long at;
  for (at = 0; at < (unsigned long)bytes; at += element)
    if (__builtin_memcmp(before + at, after + at, element) != 0)
      __builtin_memcpy(host + at, after + at, element);
}

static void lw_scatter_piece(lw_window *window, char *host, long at, long bytes) {
  if (!window->before)
    __builtin_memcpy(host, window->staged + at, (unsigned long)bytes);
  else if (window->element == 8)
    lw_store_changes(host, window->before + at, window->staged + at, bytes, 8);
  else if (window->element == 4)
    lw_store_changes(host, window->before + at, window->staged + at, bytes, 4);
  else
    lw_store_changes(host, window->before + at, window->staged + at, bytes, 1);
}

static void lw_gather(const void *window, long first, long last, long part, long slot, long *turn) {
  (void)part, (void)slot, (void)turn;
  lw_each_piece((lw_window *)window, first, last, lw_gather_piece);
}

static void lw_scatter(const void *window, long first, long last, long part, long slot, long *turn) {
  (void)part, (void)slot, (void)turn;
  lw_each_piece((lw_window *)window, first, last, lw_scatter_piece);
}

/* One thread copies far slower than the bus does. A byte counts as two operations. */
static void lw_copy_window(lw_task *task, lw_window *window, const lw_traffic *traffic) {
  const long bytes = window->end - window->begin;
  if (traffic->threads > 1 && bytes > lw_part_bytes)
    lw_share(task, window, window->begin, window->end - 1, lw_part_bytes, 2 * bytes, 0, traffic->threads, 0);
  else
    task(window, window->begin, window->end - 1, 0, 0, 0);
}

static const char lw_missing_elements[] = "some elements that it might use do not exist";

static const char *lw_upload(const lw_buffer *buffer, lw_traffic *traffic) {
  const char *failure = 0;
  lw_window window = {0, 0, 0, 0, 0, 0, 0};
  window.list = &buffer->touched;
  while (!failure && lw_next_window(&window, lw_window_bytes, traffic)) {
    lw_copy_window(lw_gather, &window, traffic);
    /* The wait frees the other half for the next window. */
    failure = window.is_missing ? lw_missing_elements : lw_device_wait();
    failure = failure ? failure : lw_device_write(buffer->block.address, window.begin, window.staged, window.end - window.begin);
    traffic->sent += window.end - window.begin;
  }
  return failure;
}

/* Asks for the next window, or else makes it empty. What was sent shares a half with what comes back. */
static const char *lw_request(const lw_buffer *buffer, lw_window *window, lw_traffic *traffic) {
  const long room = buffer->before.address ? lw_window_bytes / 2 : lw_window_bytes;
  const char *failure;
  if (!lw_next_window(window, room, traffic))
    return window->begin = window->end, (const char *)0;
  traffic->received += window->end - window->begin;
  failure = lw_device_read(buffer->block.address, window->begin, window->staged, window->end - window->begin);
  if (failure || !buffer->before.address)
    return failure;
  window->before = window->staged + room;
  return lw_device_read(buffer->before.address, window->begin, window->before, window->end - window->begin);
}

/* Changes the program's memory, and sets `has_begun` before it does. */
static const char *lw_download(const lw_buffer *buffer, lw_traffic *traffic, int *has_begun) {
  const char *failure;
  lw_window next = {0, 0, 0, 0, 0, 0, 0}, arrived;
  next.list = &buffer->written, next.element = buffer->element;
  failure = buffer->written.count ? lw_request(buffer, &next, traffic) : 0;
  while (!failure && next.begin < next.end && !(failure = lw_device_wait())) {
    arrived = next;
    failure = lw_request(buffer, &next, traffic);
    *has_begun = 1;
    lw_copy_window(lw_scatter, &arrived, traffic);
  }
  return failure;
}
