// The ordered sum stays scalar, so the vectors go across the columns.
// for: vmips
void f(int n, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}
// candidates:
//   1.4e11 as written: off
// * 3.6e10 inner loops: vectorize(j)
