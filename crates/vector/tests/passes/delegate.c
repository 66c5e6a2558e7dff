// vectorize(i)
void f(int n, short *a, int *total) {
  int sum = 0;
  for (int i = 0; i < n; i++)
    sum += a[i] * a[i];
  *total = sum;
}
