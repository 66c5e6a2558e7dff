// Fetching the matrix once saves about what the pipeline loses while it fills.
// for: avx2 threads host-vectorizes
void f(int n, float a[n][n], float *s, float *x, float *y) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++)
      s[i] += a[i][j] * x[j];
    for (int j = 0; j < n; j++)
      y[j] += a[i][j] * s[i];
  }
}
// candidates:
//   2.1e7 as written: off
// * 4.9e6 pipelined reduction: strip(i, 32) distribute(i: S1 | S2) strip(j@S2, 512) interchange(i@S2, j.block) pipeline(i.block) jam(i@S1, 8) vectorize(j@S2) jam(i@S2, 4)
//   4.9e6 distribution: distribute(i: S1 | S2) parallel(i@S1) jam(i@S1, 8) strip(j@S2, 128) share(j.block, i@S2, 16) vectorize(j@S2) jam(i@S2, 4)
//   2.1e7 inner loops: vectorize(j@S2, 2) parallel(j@S2)
