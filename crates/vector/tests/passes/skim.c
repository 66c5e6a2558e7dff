// skim(i)
void f(int n, double *a, double *result) {
  double best = 0;
  for (int i = 0; i < n; i++)
    if (a[i] > best)
      best = a[i] + 1;
  *result = best;
}
