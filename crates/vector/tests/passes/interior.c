// vectorize(i)
void f(int n, float *a, float *b) {
  for (int i = 0; i < n; i++)
    a[i] = i > 0 ? b[i - 1] : 0;
}
