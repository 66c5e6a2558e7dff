// vectorize(i)
double log(double);
void f(int n, double *a) {
  for (int i = 0; i < n; i++)
    a[i] = log(a[i]);
}
