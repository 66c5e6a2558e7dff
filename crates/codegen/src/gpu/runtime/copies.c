/* The pieces of the host's memory that a buffer on the device stands for, and how they get there and back. */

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
  void *address;
  long bytes, element;
  lw_pieces touched, written;
  /* Copies of the whole buffer on the host. `before` is there only if the nest may leave some of `written` alone. */
  char *before, *after;
} lw_buffer;

static const char lw_host_is_full[] = "the host has too little memory for the copies";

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

/* A copy takes as long to start as some 100 KiB take to arrive. Smaller pieces are gathered first. */
static int lw_go_singly(const lw_pieces *list, long bytes) { return list->count <= 1 + (bytes >> 18); }

/* The address ranges that can be read, as pieces at their own offsets. None if the system does not tell. */
static lw_pieces lw_readable_memory(void) {
  lw_pieces ranges = {0, 0};
  void *maps = lw_fopen("/proc/self/maps", "re");
  unsigned long begin, end;
  char access;
  while (maps && lw_fscanf(maps, "%lx-%lx %c%*[^\n]", &begin, &end, &access) == 3 && (long)begin >= 0) {
    lw_piece range;
    range.host = (char *)begin;
    range.offset = (long)begin;
    range.bytes = (long)(end - begin);
    if (access == 'r' && !lw_add_piece(&ranges, range, 0))
      break;
  }
  if (maps)
    lw_fclose(maps);
  return ranges;
}

/* A footprint may hold elements that the nest would skip, and which therefore need not exist. */
static int lw_can_read(const lw_pieces *readable, const lw_pieces *list) {
  long nth;
  for (nth = 0; nth < list->count; nth++) {
    long begin = (long)list->at[nth].host, low = 0, high = readable->count;
    while (low < high) {
      long middle = (low + high) / 2;
      if (readable->at[middle].offset <= begin)
        low = middle + 1;
      else
        high = middle;
    }
    if (!low || begin - readable->at[low - 1].offset > readable->at[low - 1].bytes - list->at[nth].bytes)
      return 0;
  }
  return 1;
}

/* With `remembers`, what was sent stays in `before`. */
static const char *lw_upload(lw_buffer *buffer, int remembers, long *moved) {
  const lw_piece *piece = buffer->touched.at, *end = piece + buffer->touched.count;
  const char *failure = 0;
  char *whole;
  if (!remembers && lw_go_singly(&buffer->touched, buffer->bytes)) {
    for (; piece < end && !failure; *moved += piece++->bytes)
      failure = lw_device_write(buffer->address, piece->offset, piece->host, piece->bytes);
    return failure;
  }
  whole = (char *)lw_allocate(buffer->bytes);
  if (!whole)
    return lw_host_is_full;
  for (; piece < end; piece++)
    __builtin_memcpy(whole + piece->offset, piece->host, (unsigned long)piece->bytes);
  *moved += buffer->bytes;
  failure = lw_device_write(buffer->address, 0, whole, buffer->bytes);
  if (remembers)
    buffer->before = whole;
  else
    lw_deallocate(whole);
  return failure;
}

/* Brings to `after` the results that cannot go straight to the program's memory. */
static const char *lw_download_aside(lw_buffer *buffer, long *moved) {
  const lw_pieces *list = &buffer->written;
  long begin, bytes;
  if (!list->count)
    return 0;
  begin = list->at[0].offset;
  bytes = list->at[list->count - 1].offset + list->at[list->count - 1].bytes - begin;
  if (!buffer->before && lw_go_singly(list, bytes))
    return 0;
  buffer->after = (char *)lw_allocate(buffer->bytes);
  *moved += bytes;
  return buffer->after ? lw_device_read(buffer->address, begin, buffer->after + begin, bytes) : lw_host_is_full;
}

/* An element that the nest left alone may be another thread's, or constant, so it must not be stored to. */
__attribute__((__always_inline__)) static __inline__ void
lw_store_changes(const lw_buffer *buffer, const lw_piece *piece, unsigned long element) {
  const char *before = buffer->before + piece->offset, *after = buffer->after + piece->offset;
  unsigned long at;
  for (at = 0; at < (unsigned long)piece->bytes; at += element)
    if (__builtin_memcmp(before + at, after + at, element) != 0)
      __builtin_memcpy(piece->host + at, after + at, element);
}

/* Changes the program's memory. */
static const char *lw_deliver(const lw_buffer *buffer, long *moved) {
  const lw_piece *piece = buffer->written.at, *end = piece + buffer->written.count;
  const char *failure = 0;
  for (; piece < end && !failure; piece++) {
    if (!buffer->after) {
      failure = lw_device_read(buffer->address, piece->offset, piece->host, piece->bytes);
      *moved += piece->bytes;
    } else if (!buffer->before)
      __builtin_memcpy(piece->host, buffer->after + piece->offset, (unsigned long)piece->bytes);
    else if (buffer->element == 8)
      lw_store_changes(buffer, piece, 8);
    else if (buffer->element == 4)
      lw_store_changes(buffer, piece, 4);
    else
      lw_store_changes(buffer, piece, 1);
  }
  return failure;
}
