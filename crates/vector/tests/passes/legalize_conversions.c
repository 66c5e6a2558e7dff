// vectorize(i); avx2
void f(int n, double *a, unsigned char *b) {
  for (int i = 0; i < n; i++)
    b[i] = a[i] < 0 ? 0 : a[i] + b[i];
}
