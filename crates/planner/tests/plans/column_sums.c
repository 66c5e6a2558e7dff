// Lanes across the columns keep the order of each sum.
// for: avx2 threads host-vectorizes
void f(int n, double a[n][n], double *mean) {
  for (int j = 0; j < n; j++) {
    mean[j] = 0;
    for (int i = 0; i < n; i++)
      mean[j] += a[i][j];
    mean[j] /= n;
  }
}
// candidates:
//   5.8e7 as written: off
//   2.5e7 inner loops: parallel(j)
// * 7.3e6 outer-loop lanes: parallel(j) vectorize(j, 4)
