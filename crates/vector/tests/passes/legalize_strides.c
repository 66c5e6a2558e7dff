// vectorize(i)
void f(int n, float *a, float *b, float *c) {
  for (int i = 0; i < n; i++)
    a[i] = b[2 * i] + c[n - i];
}
