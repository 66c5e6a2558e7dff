// vectorize(i)
void f(int n, unsigned char *a, unsigned char *b) {
  for (int i = 0; i < n; i++) {
    int sum = a[i] + b[i];
    a[i] = sum > 255 ? 255 : sum;
  }
}
