// vectorize(i)
void f(int n, float *restrict a, float *restrict out, int *total) {
  int count = 0;
  for (int i = 0; i < n; i++)
    if (a[i] > 0)
      out[count++] = a[i];
  *total = count;
}
