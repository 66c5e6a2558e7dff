// A skew would launch a kernel for each value of t + i, however few values i has.
// for: gpu threads
void f(int n, double *restrict y, const double *restrict x) {
  for (int t = 0; t < n; t++)
    for (int i = 0; i < 300; i++)
      y[i] = y[i] / 1.0001 + x[i] * t;
}
// candidates:
//   1.5e9 as written: off
// * 5.6e6 grid: interchange(t, i) parallel(i)
//   4.1e8 inner loops: parallel(i)
//   4.0e8 wavefront: skew(t, i, 1) parallel(i)
//   1.5e9 loop order: interchange(t, i)
