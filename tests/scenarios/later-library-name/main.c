#include <stdio.h>

double trunc(double);
double in[5000], out[5000];

int main(void) {
  int i;
  in[100] = 7.5;
  for (i = 0; i < 5000; i++)
    out[i] = trunc(in[i]);
  printf("%g\n", out[100]);
  return 0;
}
