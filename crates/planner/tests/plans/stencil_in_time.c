// Tiles in time fetch the grid once for several steps.
// for: avx2 threads host-vectorizes
void f(int steps, int n, double a[n][n], double b[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        a[i][j] = 0.25 * (b[i - 1][j] + b[i + 1][j] + b[i][j - 1] + b[i][j + 1]);
  }
}
// candidates:
//   7.9e10 as written: off
// * 1.7e10 wavefront tiling: affine(t -> [t, i, j]: S1 = [t, 2*t + i, 2*t + j]; S2 = [t, 2*t + i + 1, 2*t + j + 1]) tile(t:8, i:32, j:1024) interchange(t.block, i.block) pipeline(i.block) distribute(i: S1 | S2) vectorize(j@S1) jam(i@S1, 4) vectorize(j@S2) jam(i@S2, 4)
