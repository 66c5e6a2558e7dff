// vectorize(i)
double cbrt(double);
void f(int n, double a[][100], double *b, int *at) {
  for (int i = 0; i < n; i++)
    a[i][0] = cbrt(b[at[i]]);
}
