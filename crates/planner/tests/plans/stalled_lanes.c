// In one loop, each vector of `a` would be loaded just after parts of it were stored.
// Distribution avoids that, but does not gain enough to be taken.
// for: avx2
void f(int n, double *a, double *b, double *c) {
  for (int i = 3; i < n; i++) {
    a[i] = b[i] * 2;
    c[i] = a[i - 1] + a[i - 3];
  }
}
// candidates:
// * 4.9e5 as written: off
//   3.8e5 distribution: distribute(i: S1 | S2) vectorize(i@S1, 2) vectorize(i@S2, 2)
