// vectorize(i)
void f(int n, float *a, float *b, float x) {
  for (int i = 0; i < n; i++)
    a[i] = b[i] > 0 && a[i] < 9 ? x / b[i] : 0;
}
