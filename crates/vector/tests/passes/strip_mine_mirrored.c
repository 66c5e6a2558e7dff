// vectorize(i)
void f(int n, float *a, float *b) {
  for (int i = 0; i < n; i++)
    a[n - i] = b[n - i] * 2;
}
