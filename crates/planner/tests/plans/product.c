// Register tiles reuse each operand.
// for: avx2 threads host-vectorizes
void f(int n, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}
// candidates:
//   1.2e11 as written: off
// * 2.1e9 register tiling: strip(k, 512) interchange(i, k.block) interchange(j, i) strip(j, 8) share(j.block, k.block, 64) vectorize(j, 2) jam(i, 6) unroll(k, 4) pack(b, k.block)
//   1.6e10 outer-loop lanes: parallel(i) vectorize(i)
