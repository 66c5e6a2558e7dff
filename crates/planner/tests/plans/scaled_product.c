// A private operand is kept for a block of rows, so that it leaves the threads memory for their panels.
// for: avx2 threads host-vectorizes
void f(int n, double alpha, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++) {
      double scaled = alpha * a[i][k];
      for (int j = 0; j < n; j++)
        c[i][j] += scaled * b[k][j];
    }
}
// candidates:
//   1.9e10 as written: off
// * 2.1e9 register tiling: strip(i, 1020) distribute(i: S1 | S2) interchange(k@S2, j) strip(k@S2, 512) interchange(i@S2, k.block) interchange(j, i@S2) strip(j, 8) share(j.block, k.block, 64) vectorize(j, 2) jam(i@S2, 6) unroll(k@S2, 4) pack(b, k.block) parallel(i@S1) vectorize(k@S1)
