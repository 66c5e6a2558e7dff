// parallel(i); gpu
void f(int n, const int *start, const int *column, const double *a, const double *x, double *y) {
  for (int i = 0; i < n; i++)
    for (int k = start[i]; k < start[i + 1]; k++)
      y[i] += a[k] * x[column[k]];
}
