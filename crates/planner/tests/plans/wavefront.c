// Both loops carry dependences, so only skewed tiles can have threads.
// for: avx2 threads host-vectorizes
void f(int n, double a[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++)
      a[i][j] = (a[i - 1][j] + a[i][j - 1]) / 2;
}
// candidates:
//   8.7e7 as written: off
// * 9.1e6 wavefront tiling: tile(i:64, j:1024) pipeline(i.block) skew(j, i, 1) vectorize(i, 2)
//   1.7e7 loop order: skew(j, i, 1) vectorize(i, 2)
