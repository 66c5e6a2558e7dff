/* What stands in the way, the loops around and inside it, and the advice that holds or does not. */
#include <assert.h>
#include <math.h>
#include <stdio.h>

double elsewhere(double);

void calls(int n, double *a, double *b) {
  for (int i = 0; i < n; i++) // unknown: calls `elsewhere` // advice: the call of `elsewhere` on line 10 is all
    a[i] = elsewhere(b[i]);
  for (int i = 1; i < n; i++) // unknown: calls `elsewhere`
    a[i] = elsewhere(a[i - 1]);
  for (int i = 0; i < n; i++) // unknown: calls `printf`
    printf("%g\n", a[i]);
  for (int i = 0; i < n; i++) { // unknown: calls `printf` // advice: and the `break` on line 18 are all
    printf("%g\n", a[i]);
    if (a[i] < 0)
      break;
    a[i] *= 2;
  }
  for (int i = 0; i < n; i++) { // unknown: // advice: without it, the loop is parallel
    assert(a[i] > 0);
    a[i] = sqrt(a[i]);
  }
}

void one_line(int n, double *a, double *b, double *c) {
  for (int i = 1; i < n; i++) { // sequential: // advice: `a[i] = a[i - 1] * b[i]` on line 30 is all
    b[i] = c[i] * 2;
    a[i] = a[i - 1] * b[i];
  }
  for (int i = 1; i < n; i++) { // sequential:
    b[i] = b[i - 1] * 2;
    a[i] = a[i - 1] * b[i];
  }
}

void scatters(int n, int *counts, const int *keys) {
  for (int i = 0; i < n; i++) // unknown: which element counts[keys[i]] reaches depends on data // advice: nothing else
    counts[keys[i]]++;
  for (int i = 0; i < n; i++) // unknown: the subscript of counts[i * i] is not affine // advice: nothing else
    counts[i * i] = 0;
}

void around_unknown_loops(int n, int m, int *out, int a[][100], const int *first, double *x) {
  for (int i = 0; i < n; i++) { // parallel: // private: z
    double z = 0;
    int count = 0;
    while (z < 4) { // unknown: its test does not follow
      z = z * z + i + 1;
      count++;
    }
    out[i] = count;
  }
  for (int i = 0; i < n; i++) { // parallel:
    int j;
    for (j = 0; j < m; j++) // unknown: `break`
      if (a[i][j] == 0)
        break;
    out[i] = j;
  }
  for (int i = 0; i < n; i++) { // unknown: meet at x[k] depends on how far the loops run
    for (int k = first[i]; k < first[i + 1]; k++) // parallel:
      x[k] *= 2;
  }
  for (int i = 0; i < n; i++) { // unknown: depends on data // advice: nothing else
    int k = 0;
    for (int j = 0; j < m; j++) {
      if (a[i][j] == 0)
        break;
      k++;
    }
    out[i + k] = 1;
  }
}

void inside_unknown_loops(int n, double *a) {
  while (a[0] > 1) { // unknown:
    printf("again\n");
    for (int i = 1; i < n; i++) // sequential: iteration i = 2 reads a[1], which iteration i = 1 wrote
      a[i] = a[i - 1] / 2;
  }
}

double sums(int n, double *a, int *k, long double *wide) {
  double real = 0;
  int whole = 0;
  for (int i = 0; i < n; i++) // reduction: // advice: `--reassociate` // declined: floating-point operations could change real
    real += a[i];
  printf("between\n");
  for (int i = 0; i < n; i++) // reduction:
    whole += k[i];
  printf("between\n");
  for (int i = 0; i < n; i++) // sequential: // declined: it carries a dependence on real
    real = real * 0.5 + a[i];
  printf("between\n");
  for (int i = 0; i < n; i++) // parallel: // declined: no vector holds `long double`
    wide[i] *= 3;
  printf("between\n");
  for (int i = 0; i < n; i++) // parallel: // declined: it only copies or fills
    a[i] = 0;
  return real + whole;
}

static int next(void) {
  static int state;
  return state++;
}

void with_state(int n, int *a) {
  for (int i = 0; i < n; i++) // unknown: it calls `next` // advice: the call of `next`
    a[i] = next();
}
