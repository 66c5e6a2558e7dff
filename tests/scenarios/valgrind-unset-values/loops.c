#include "loops.h"

void find_least(int n, const float *x, struct record *record) {
  for (int i = 0; i < n; i++)
    if (x[i] < record->least)
      record->least = x[i], record->where = i;
  for (int i = 0; i < n; i++)
    record->last = x[i] * 2 + record->least;
}

float last_of(int n, float *x) {
  float last;
  for (int i = 0; i < n; i++)
    x[i] = last = x[i] / 3;
  return n > 0 ? last : 0;
}

long length(const char *text) {
  long n = 0;
  while (text[n] != ';')
    n++;
  return n;
}

long above(const double *x, long limit) {
  for (long i = 0; i < limit; i++)
    if (x[i] > 1)
      return i;
  return -1;
}

long back_to(const short *a, long from) {
  for (long i = from; i > -from; i--)
    if (a[i] == 7)
      return i;
  return -1;
}

long mismatch(const int *a, const int *b, long limit) {
  long i = 0;
  for (; i < limit; i++)
    if (a[i] < 0 || a[i] != b[i])
      break;
  return i;
}
