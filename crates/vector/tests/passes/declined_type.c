// vectorize(i)
void f(int n, long double *a) {
  for (int i = 0; i < n; i++)
    a[i] *= 2;
}
