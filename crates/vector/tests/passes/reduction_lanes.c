// vectorize(i, 2); reassociate
void f(int n, double *a, double *total) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    sum += a[i];
  *total = sum;
}
