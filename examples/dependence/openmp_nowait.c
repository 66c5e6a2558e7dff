/* The second loop may read an element before another thread has written it. */
void mirror(int n, double *x, double *y) {
#pragma omp parallel
  {
#pragma omp for nowait
    for (int i = 0; i < n; i++)
      x[i] = i;
#pragma omp for
    for (int i = 0; i < n; i++)
      y[i] = x[n - 1 - i];
  }
}
