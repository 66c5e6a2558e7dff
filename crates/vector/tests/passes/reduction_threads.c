// parallel(i)
void f(int n, int *a, int *found) {
  int last = -1;
  for (int i = 0; i < n; i++)
    if (a[i])
      last = i;
  *found = last;
}
