// Vectors along the diagonals.
// for: vmips
void f(int n, double a[n][n]) {
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++)
      a[i][j] = (a[i - 1][j] + a[i][j - 1]) / 2;
}
// candidates:
//   1.8e8 as written: off
// * 5.4e7 wavefront: skew(j, i, 1) interchange(i, j) vectorize(i)
