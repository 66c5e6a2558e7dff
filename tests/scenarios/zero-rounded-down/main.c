#include <fenv.h>
#include <stdio.h>

unsigned in[5000];
double out[5000];

__attribute__((noinline)) void convert(int n) {
  for (int i = 0; i < n; i++)
    out[i] = (float)in[i];
}

int main(void) {
  fesetround(FE_DOWNWARD);
  convert(5000);
  printf("%g\n", out[100]);
}
