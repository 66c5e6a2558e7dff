// A launch for each diagonal.
// for: gpu threads
void f(int n, double a[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++)
      a[i][j] = (a[i - 1][j] + a[i][j - 1]) / 2;
}
// candidates:
//   2.0e8 as written: off
// * 1.7e7 wavefront: skew(i, j, 1) parallel(j)
//   2.0e8 loop order: interchange(i, j)
