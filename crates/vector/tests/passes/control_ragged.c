// vectorize(i)
void f(int n, double a[][100]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++)
      a[j][i] = 0;
}
