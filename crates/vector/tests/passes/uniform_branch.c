// vectorize(i)
void f(int n, double *a, float *b) {
  for (int i = 0; i < n; i++)
    if (b[i] > 0)
      a[i] = 1;
}
