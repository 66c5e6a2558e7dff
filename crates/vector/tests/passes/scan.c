// vectorize(i)
void f(int n, int *a, int *b) {
  for (int i = 1; i < n; i++)
    b[i] = b[i - 1] + a[i];
}
