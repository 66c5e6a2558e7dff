// Lanes over `i` would suit the first loop, whatever its length, and scatter the rows of the second.
// for: avx2
void f(int n, int few, int many, float x[few][n], float w[n][many], float *h, float *in) {
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int j = 0; j < few; j++) {
      sum += x[j][i];
      x[j][i] -= h[i];
    }
    for (int j = 0; j < many; j++)
      w[i][j] -= sum * in[j];
  }
}
// candidates:
//   6.3e7 as written: off
// * 2.9e7 inner loops: vectorize(j@S4, 2) jam(i, 4)
