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

void false_promises(int n, const int *cell, const unsigned char *pixel, int *a) {
  for (int t = 0; t < n; t++) // unknown: depends on data
    for (int i = 0; i < 100; i++)
      a[cell[i]] = 3 * a[cell[i]] + t;
  for (int i = 1; i < n; i++) // unknown: not affine
    a[i] = a[i & (i - 1)] + 1;
  for (int i = 1; i < n; i++) // unknown: depends on data
    a[cell[i]] = a[cell[i - 1]] + 1;
  for (int i = 0; i < n; i++) { // unknown: depends on data
    int pair = cell[i / 2];
    a[pair] = i;
  }
  for (int i = 0; i < n; i++) // unknown: depends on data
    a[pixel[i]]++;
  for (int i = 0; i < n; i++) { // unknown: depends on data // advice: `#pragma loopwright independent(i)`
    int own = cell[i];
    a[own] = i;
  }
}

static long fibonacci(int k) { return k < 2 ? k : fibonacci(k - 1) + fibonacci(k - 2); }

static int position(const int *table, int key) {
  for (int k = 0; k < 100; k++)
    if (table[k] == key)
      return k;
  return -1;
}

long callees(int n, long *a, const int *table) {
  long sum = 0;
  for (int i = 0; i < n; i++) // parallel:
    a[i] = fibonacci(i);
  for (int i = 0; i < n; i++) // reduction: sum
    sum += position(table, i);
  for (int i = 1; i < n; i++) // sequential: reads a[1]
    a[i] = fibonacci(a[i - 1]);
  return sum;
}

__attribute__((noinline)) static double smooth(int n, double *row) {
  double change = 0;
  for (int pass = 0; pass < 50; pass++)
    for (int k = 1; k < n; k++) {
      row[k] = sqrt(row[k] + pass);
      change += row[k];
    }
  return change;
}

void planned_rows(int n, double *a, double *restrict changes) {
  for (int i = 0; i < n; i++) // parallel: if the test at run time passes // on_threads: divide
    changes[i] = smooth(n, a + (long)i * n);
}

double planned_sum(int n, double *a) {
  double total = 0;
  for (int i = 0; i < n; i++) // reduction: accumulate into total // on_threads: logged
    total += smooth(n, a + (long)i * n);
  return total;
}

void planned_windows(int n, double *a, double *restrict changes) {
  for (int i = 0; i < n; i++) // unknown: known only at run time // on_threads: divide
    changes[i] = smooth(n, a + i);
}
