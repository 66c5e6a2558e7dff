// Nothing can shorten the chain.
// for: avx2 threads host-vectorizes
void f(int n, double *a, double *b) {
  for (int i = 1; i < n; i++)
    a[i] = a[i - 1] * 0.5 + b[i];
}
// candidates:
// * 9.5e5 as written: off
