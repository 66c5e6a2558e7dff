/* The device's memory. To allocate and free a block takes longer than to fill a small one, so those are kept for the next nest. */

enum { lw_largest_kept_block = 32 << 20 };

static const char *lw_free_block(lw_block *block) {
  void *address = block->address;
  block->address = 0, block->bytes = 0;
  return address ? lw_device_free(address) : 0;
}

static void lw_free_kept_blocks(void) {
  int nth;
  for (nth = 0; nth < lw_most_kept_blocks; nth++)
    lw_free_block(&lw_gpu.kept[nth]);
}

/* A forced run gets no more than it asks for, so that a sanitizer sees each access beyond that. */
static const char *lw_take_block(lw_block *block, long bytes) {
  const char *failure;
  lw_block *kept;
  void *address = 0;
  for (kept = lw_gpu.kept; kept < lw_gpu.kept + lw_most_kept_blocks; kept++)
    if (kept->bytes >= bytes && kept->bytes <= (lw_forced ? bytes : 2 * bytes)) {
      *block = *kept;
      kept->address = 0, kept->bytes = 0;
      return 0;
    }
  failure = lw_device_allocate(&address, bytes);
  if (!failure)
    block->address = address, block->bytes = bytes;
  return failure;
}

/* The device must be done with it. Once all places are taken, they give way in turn. */
static const char *lw_give_back(lw_block *block) {
  lw_block *place = lw_gpu.kept, displaced;
  if (!block->address || block->bytes > lw_largest_kept_block || lw_trouble())
    return lw_free_block(block);
  while (place < lw_gpu.kept + lw_most_kept_blocks && place->address)
    place++;
  if (place == lw_gpu.kept + lw_most_kept_blocks)
    place = &lw_gpu.kept[lw_gpu.last_kept++ % lw_most_kept_blocks];
  displaced = *place, *place = *block, *block = displaced;
  return lw_free_block(block);
}
