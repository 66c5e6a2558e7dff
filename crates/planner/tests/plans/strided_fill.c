// Threads would only share the wait for memory.
// for: avx2 threads host-vectorizes
void f(int n, char *tags) {
  for (int i = 0; i < n; i++)
    tags[16 * i] = 0;
}
// candidates:
// * 2.4e5 as written: off
