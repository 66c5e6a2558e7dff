// vectorize(i)
void f(int n, float *a, int *at) {
  int i;
  for (i = 0; i < n; i++)
    if (a[i] < 0)
      break;
  *at = i;
}
