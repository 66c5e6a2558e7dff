/* Before glibc 2.34, threads have a library of their own. These take the place of their namesakes in `libc.c`, so that
 * a program still links without that library. It then runs on one thread. */

static int lw_set_stack(void *, void *, unsigned long) __attribute__((__weakref__("pthread_attr_setstack")));
static int lw_create_thread(unsigned long *, const void *, void *(*)(void *), void *) __attribute__((__weakref__("pthread_create")));
static int lw_join_thread(unsigned long, void **) __attribute__((__weakref__("pthread_join")));
static int lw_create_key(unsigned *, void (*)(void *)) __attribute__((__weakref__("pthread_key_create")));
static int lw_delete_key(unsigned) __attribute__((__weakref__("pthread_key_delete")));
static int lw_set_key(unsigned, const void *) __attribute__((__weakref__("pthread_setspecific")));
static __inline__ int lw_has_threads(void) {
  return lw_set_stack && lw_create_thread && lw_join_thread && lw_create_key && lw_delete_key && lw_set_key;
}

static void lw_push_cleanup(void *, void (*)(void *), void *) __attribute__((__weakref__("_pthread_cleanup_push")));
static void lw_pop_cleanup(void *, int) __attribute__((__weakref__("_pthread_cleanup_pop")));
static __inline__ int lw_jumps_clean_up(void) { return lw_push_cleanup && lw_pop_cleanup; }
