#include <stdio.h>

void combine(int n, int *out, const int *in, int uses, int offset, int bound, const int *other) {
  for (int i = 0; i < n; i++)
    out[i] = uses ? in[i + offset] : in[i] / 3;
  fflush(stdout);
  for (int i = 0; i < n; i++)
    out[i] += uses ? other[i] : in[i] / 5;
  fflush(stdout);
  for (int i = 0; i < n; i++)
    if (uses)
      for (int j = 0; j < bound; j++)
        out[i] += in[j];
  fflush(stdout);
  for (int i = 0; i < n; i++)
    out[i] += in[i] / 7;
}

void divide(int rows, int columns, int *out, const int *in) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      out[i * columns + j] = in[j] / 3;
}
