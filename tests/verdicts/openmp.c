/* The user's own directives, right and wrong. */
int omp_get_thread_num(void);
double elsewhere(double);

double a[1000], b[1000], m[100][100], total;
_Thread_local double mine;

void dependences(int n, const int *keys) {
#pragma omp parallel for
  for (int i = 1; i < n; i++) // warnings: breaks a dependence on a: iteration i = 2 reads a[1], which iteration i = 1 wrote
    a[i] = a[i - 1] + 1;
#pragma omp parallel for schedule(static, 4)
  for (int i = 0; i < n; i++) // warnings: iteration i = 1 overwrites a[1], which iteration i = 0 read
    a[i] = a[i + 1];
#pragma omp parallel for
  for (int i = 0; i < n; i++) // parallel:
    for (int j = 1; j < n; j++)
      m[i][j] = m[i][j - 1];
#pragma omp parallel for collapse(2)
  for (int i = 0; i < n; i++) // warnings: iteration i = 0, j = 2 reads m[0][1]
    for (int j = 1; j < n; j++)
      m[i][j] = m[i][j - 1];
#pragma omp parallel for ordered
  for (int i = 1; i < n; i++) { // sequential:
#pragma omp ordered
    a[i] = a[i - 1] + 1;
  }
#pragma omp parallel for
  for (int i = 0; i < n; i++) // unknown: // advice: nothing else
    a[keys[i]] = b[i];
}

void lanes(int n) {
#pragma omp simd
  for (int i = 1; i < n; i++) // warnings: `omp simd` breaks a dependence on a
    a[i] = a[i - 1];
#pragma omp simd safelen(4)
  for (int i = 4; i < n; i++) // sequential:
    a[i] = a[i - 4];
#pragma omp simd safelen(5)
  for (int i = 4; i < n; i++) // warnings: iteration i = 8 reads a[4], which iteration i = 4 wrote
    a[i] = a[i - 4];
#pragma omp simd
  for (int i = 0; i < n; i++) // sequential:
    a[i] = a[i + 1];
}

void offsets(int n, int k) {
#pragma omp simd
  for (int i = 0; i < n; i++) // sequential: when k = 1
    a[i + k] = a[i];
#pragma omp simd
  for (int i = 0; i < n; i++) // warnings: breaks a dependence on a
    a[i] = a[n - 1 - i];
}

double scalars(int n) {
  double t = 0, sum = 0, *row;
  int i, j, k = 0;
#pragma omp parallel for
  for (i = 0; i < n; i++) { // warnings: shares t: iteration i = 1 overwrites t // warnings: use `private(t)`
    t = a[i];
    b[i] = t * t;
  }
#pragma omp parallel for
  for (i = 0; i < n; i++) // warnings: use `reduction(+: sum)`
    sum += a[i];
#pragma omp parallel for
  for (i = 0; i < n; i++) // warnings: shares j: iteration i = 1 overwrites j, which iteration i = 0 wrote
    for (j = 0; j < n; j++)
      m[i][j] = 0;
#pragma omp parallel for
  for (i = 0; i < n; i++) { // warnings: shares row // warnings: `linear(k: STEP)`
    row = m[i];
    row[0] = 1;
    a[k++] = 2;
  }
#pragma omp parallel for
  for (i = 0; i < n; i++) { // warnings: shares t // advice: the call of `elsewhere`
    t = elsewhere(a[i]);
    b[i] = t;
  }
#pragma omp parallel for private(t, j), reduction(+ : sum) lastprivate(row)
  for (i = 0; i < n; i++) { // reduction:
    t = a[i];
    sum += t;
    row = m[i];
    for (j = 0; j < n; j++)
      row[j] = t;
  }
#pragma omp parallel for private(t)
  for (i = 0; i < n; i++) // reduction: latest value in t
    if (a[i] > 0) {
      t = a[i];
      b[i] = t;
    }
#pragma omp parallel for
  for (i = 0; i < n; i++) { // reduction:
#pragma omp atomic
    sum += a[i];
    mine += a[i];
  }
  return t + sum;
}

double clauses(int n) {
  double sum = 0;
#pragma omp parallel for reduction(* : sum)
  for (int i = 0; i < n; i++) // warnings: `reduction(*: sum)` does not match the loop's `+`
    sum += a[i];
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) { // warnings: only a partial result // advice: is all
    sum += a[i];
    b[i] = sum;
  }
#pragma omp parallel for firstprivate(sum)
  for (int i = 0; i < n; i++) // warnings: `firstprivate(sum)` withholds its value
    sum += a[i];
#pragma omp parallel for private(sum)
  for (int i = 0; i < n; i++) // warnings: leaves sum without a value // warnings: use `firstprivate(sum)`
    b[i] = sum;
#pragma omp parallel for reduction(+ : b[:100])
  for (int i = 0; i < n; i++) // reduction:
    for (int j = 0; j < 100; j++)
      b[j] += m[i][j];
  return sum;
}

void scratch(int n) {
  double row[2];
#pragma omp parallel for
  for (int i = 0; i < n; i++) { // warnings: shares row: iteration i = 1, j = 0 overwrites row[0]
    for (int j = 0; j < 2; j++)
      row[j] = m[i][j];
    b[i] = row[0] * row[1];
  }
#pragma omp parallel for private(row)
  for (int i = 0; i < n; i++) { // parallel:
    for (int j = 0; j < 2; j++)
      row[j] = m[i][j];
    b[i] = row[0] * row[1];
  }
}

void regions(int n) {
  double outer = 0;
#pragma omp parallel reduction(+ : outer)
  {
    double local = 0, bins[4] = {0};
    int thread = omp_get_thread_num();
#pragma omp for
    for (int i = 0; i < n; i++) { // reduction:
      local += a[i];
      outer += a[i];
      bins[0] += 1;
      b[thread] += 1;
    }
#pragma omp for
    for (int i = 0; i < n; i++) // warnings: shares total
      total += a[i] + local + bins[0];
  }
}

double orphaned(int n) {
  double local = 0;
#pragma omp for
  for (int i = 0; i < n; i++) // reduction:
    local += a[i];
  return local;
}
