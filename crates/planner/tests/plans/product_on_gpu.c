// Neighbouring threads take neighbouring columns.
// for: gpu threads
void f(int n, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}
// candidates:
//   4.0e11 as written: off
// * 1.6e8 grid: parallel(i) parallel(j)
