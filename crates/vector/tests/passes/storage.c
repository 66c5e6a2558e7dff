// parallel(i)
void f(int n, double a[][900]) {
  for (int i = 0; i < n; i++) {
    double row[900];
    for (int j = 0; j < 900; j++)
      row[j] = a[i][j];
    for (int j = 0; j < 900; j++)
      a[i][j] = row[899 - j];
  }
}
