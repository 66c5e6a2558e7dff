// vectorize(i, 2)
void f(int n, float *a, float *b) {
  for (int i = 0; i < n; i++)
    a[i] = b[i] * i;
}
