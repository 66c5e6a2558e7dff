// vectorize(i)
void f(int n, unsigned x, unsigned *result) {
  unsigned power = 1;
  for (int i = 0; i < n; i++)
    power *= x;
  *result = power;
}
