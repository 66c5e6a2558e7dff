void twice(int n, const double a[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += 2 * a[i][k] * a[k][j];
}
