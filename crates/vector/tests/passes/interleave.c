// vectorize(i)
void f(int n, float *c, float x, float y) {
  for (int i = 0; i < n; i++) {
    c[2 * i] = x;
    c[2 * i + 1] = y;
  }
}
