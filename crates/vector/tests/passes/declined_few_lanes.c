// vectorize(i)
void f(int n, long *a, long *b) {
  for (int i = 1; i < n; i++)
    b[i] = b[i - 1] + a[i];
}
