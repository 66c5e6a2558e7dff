#include <stdio.h>
#include <stdlib.h>

enum { N = 50003 };
void combine(int n, int *out, const int *in, int uses, int offset, int bound, const int *other);
void divide(int rows, int columns, int *out, const int *in);

int main(void) {
  int *in = calloc(N, sizeof *in), *out = calloc(N, sizeof *out), *unset = malloc(2 * sizeof *unset);
  int **nowhere = malloc(sizeof *nowhere);
  in[9] = 9000;
  combine(N, out, in, 0, unset[0], unset[1], *nowhere);
  divide(0, unset[0], out, *nowhere);
  printf("%d\n", out[9]);
}
