// vectorize(i)
void f(int n, double a[][100]) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < 100; j++)
      a[i][j] += a[i][j - 1];
}
