// Square tiles use each line that they fetch.
// for: avx2 threads host-vectorizes
void f(int n, double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i][j] = b[j][i];
}
// candidates:
//   5.4e7 as written: off
// * 1.7e7 loop order: tile(i:32, j:32) parallel(i.block)
//   2.6e7 inner loops: parallel(i)
//   1.7e7 outer-loop lanes: parallel(i) vectorize(i)
