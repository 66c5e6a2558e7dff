/* Barriers and worksharing. */
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#define N 512
double a[N], b[N], grid[N][N], total;
void elsewhere(void);
double measure(int);

void reads_a_neighbour_too_soon(int n, double *x, double *y) {
#pragma omp parallel
  {
#pragma omp for schedule(static) nowait
    for (int i = 0; i < n; i++) // race on x: writes x[i] while another reads x[n - 1 - i]
      x[i] = i;
#pragma omp for schedule(static)
    for (int i = 0; i < n; i++)
      y[i] = x[n - 1 - i];
  }
}

void same_static_schedule(int n, double *x, double *y) {
#pragma omp parallel
  {
#pragma omp for schedule(static, 8) nowait
    for (int i = 0; i < n; i++)
      x[i] = i;
#pragma omp for schedule(static, 8) nowait
    for (int i = 0; i < n; i++)
      y[i] = x[i];
  }
}

void dynamic_schedule(void) {
#pragma omp parallel
  {
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < N; i++) // race on a: no barrier
      a[i] = i;
#pragma omp for schedule(dynamic)
    for (int i = 0; i < N; i++)
      b[i] = a[i];
  }
}

void two_halves(int n, double *x) {
#pragma omp parallel
  {
#pragma omp for nowait
    for (int i = 0; i < n / 2; i++)
      x[i] = 0;
#pragma omp for nowait
    for (int i = n / 2; i < n; i++)
      x[i] = 1;
  }
}

void unknown_offset(int n, int offset, double *x) {
#pragma omp parallel
  {
#pragma omp for nowait
    for (int i = 0; i < n; i++)
      x[i] = 0;
#pragma omp for nowait
    for (int i = 0; i < n; i++)
      x[offset + i] = 1;
  }
}

void edges_and_interior(int n, int m) {
#pragma omp parallel
  {
#pragma omp for nowait
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < m - 1; j++)
        grid[i][j] = 1;
#pragma omp for nowait
    for (int i = 0; i < n; i++)
      grid[i][0] = grid[i][m - 1] = 0;
  }
}

void stays_in_its_row(int m, double *x) {
#pragma omp parallel
  {
#pragma omp for nowait
    for (int j = 0; j < m; j++)
      grid[1][j] = x[j] = 1;
#pragma omp for nowait
    for (int j = 0; j < m; j++)
      grid[2][j] = x[N + j] = 2;
  }
}

void flat_rows(int n, int m, double *x, double *y) {
#pragma omp parallel
  {
#pragma omp for nowait
    for (int i = 0; i < n; i++) // race on x: x[(i + 1) * m + j]
      for (int j = 0; j < m; j++)
        x[i * m + j] = 1;
#pragma omp for
    for (int i = 0; i < n - 1; i++)
      for (int j = 0; j < m; j++)
        y[i * m + j] = x[(i + 1) * m + j];
  }
}

void rows_by_pointer(int n, double **x, double *y) {
#pragma omp parallel
  {
#pragma omp for nowait
    for (int i = 0; i < n; i++) // race on x: x[j][i]
      for (int j = 0; j < n; j++)
        x[i][j] = 1;
#pragma omp for
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        y[i] += x[j][i];
  }
}

void next_step_begins_too_soon(int steps) {
#pragma omp parallel
  for (int t = 0; t < steps; t++) {
#pragma omp for
    for (int i = 1; i < N - 1; i++) // race on a: reads a[i + 1]
      b[i] = a[i + 1];
#pragma omp for nowait
    for (int i = 1; i < N - 1; i++)
      a[i] = b[i];
  }
}

void until_converged(double tolerance) {
  double change = 1;
#pragma omp parallel
  while (change > tolerance) {
#pragma omp barrier
#pragma omp single
    change = 0;
#pragma omp for reduction(+ : change)
    for (int i = 1; i < N - 1; i++) {
      b[i] = (a[i - 1] + a[i + 1]) / 2;
      change += b[i] - a[i];
    }
#pragma omp for
    for (int i = 1; i < N - 1; i++)
      a[i] = b[i];
  }
}

void resets_while_others_test(double tolerance) {
  double change = 1;
#pragma omp parallel // race on change: no barrier
  while (change > tolerance) {
#pragma omp single
    change = 0;
#pragma omp for reduction(+ : change)
    for (int i = 0; i < N; i++)
      change += a[i];
  }
}

void alternates(int steps) {
#pragma omp parallel
  {
    int forward = 1;
    for (int t = 0; t < steps; t++) {
      if (forward) {
#pragma omp for
        for (int i = 1; i < N; i++)
          b[i] = a[i - 1];
      } else {
#pragma omp for
        for (int i = 1; i < N; i++)
          a[i] = b[i - 1];
      }
      forward = !forward;
    }
  }
}

void master_has_no_barrier(void) {
#pragma omp parallel // race on total: writes total while another reads
  {
#pragma omp master
    total = 2;
#pragma omp for
    for (int i = 0; i < N; i++)
      a[i] *= total;
  }
}

void master_twice(void) {
#pragma omp parallel
  {
#pragma omp master
    total = 2;
    if (omp_get_thread_num() == 0)
      total++;
  }
}

void single_without_wait(int steps) {
#pragma omp parallel // race on total: updates total
  for (int t = 0; t < steps; t++) {
#pragma omp single nowait
    total += t;
  }
}

void barrier_in_another_file(void) {
#pragma omp parallel
  {
    a[omp_get_thread_num()] = 1;
    elsewhere();
    b[omp_get_thread_num()] = a[0];
  }
}

void sections_share_a_counter(void) {
  int i;
#pragma omp parallel sections // race on i: shares i
  {
    for (i = 0; i < N; i++)
      a[i] = 0;
#pragma omp section
    for (i = 0; i < N; i++)
      b[i] = 0;
  }
}

void sections_by_sign(const int *sign) {
#pragma omp parallel sections
  {
#pragma omp section
    for (int i = 0; i < N; i++)
      if (sign[i] > 0)
        a[i] = 1;
#pragma omp section
    for (int i = 0; i < N; i++)
      if (sign[i] <= 0)
        a[i] = -1;
#pragma omp section
    memset(b, 0, sizeof b / 2);
#pragma omp section
    b[N / 2] = 1;
  }
}

void own_slots(void) {
#pragma omp parallel
  {
    int me = omp_get_thread_num(), all = omp_get_num_threads();
    a[me] = measure(me);
#pragma omp barrier
    b[me] = a[(me + 1) % all];
  }
}

void neighbours_slot(void) {
#pragma omp parallel // race on a: a[(me + 1) % all]
  {
    int me = omp_get_thread_num(), all = omp_get_num_threads();
    a[me] = me;
    b[me] = a[(me + 1) % all];
  }
}

void divided_by_hand(int n, double *x, const int *owner) {
#pragma omp parallel
  {
    int me = omp_get_thread_num(), all = omp_get_num_threads(), share = (n + all - 1) / all;
    int first = me * share, end = first + share < n ? first + share : n;
    for (int i = first; i < end; i++)
      x[i] = 0;
    for (int i = me; i < N; i += all)
      a[i] = 0;
    for (int i = 0; i < N; i++)
      if (owner[i] == me)
        b[i] = 0;
    for (int i = 0; i < N; i++) {
      if (i % all != me)
        continue;
      grid[i][0] = 0;
    }
  }
}

void sums_by_hand(int n, const double *x) {
#pragma omp parallel // race on total: `reduction` clause
  for (int i = omp_get_thread_num(); i < n; i += omp_get_num_threads())
    total += x[i];
}

void tree_sum(void) {
#pragma omp parallel
  {
    int me = omp_get_thread_num(), all = omp_get_num_threads();
    for (int step = 1; step < all; step *= 2) {
#pragma omp barrier
      if (me % (2 * step) == 0 && me + step < all)
        a[me] += a[me + step];
    }
  }
}

void shared_thread_number(void) {
  int me;
#pragma omp parallel // race on me: use `private(me)`
  {
    me = omp_get_thread_num();
    a[me] = 0;
  }
}

void roles(void) {
#pragma omp parallel num_threads(3)
  switch (omp_get_thread_num()) {
  case 0:
    a[0] = 1;
    break;
  case 1:
    a[1] = 1;
    break;
  default:
    total = 1;
  }
}

void alone(void) {
#pragma omp parallel num_threads(1)
  total++;
#pragma omp parallel for if (0)
  for (int i = 1; i < N; i++)
    a[i] = a[i - 1];
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    if (omp_get_thread_num() == 0)
      total = i;
}

void threads_on_request(int is_parallel) {
#pragma omp parallel if (is_parallel)
  if (!is_parallel)
    total++;
}

#define LEAST(a, b) ((a) < (b) ? (a) : (b))

void tiles_with_long_bounds(int n, int p, int q, int r, int s) {
#pragma omp parallel for
  for (int tile = 0; tile < n / 16; tile++) {
    for (int i = 16 * tile; i < LEAST(LEAST(LEAST(16 * tile + 16, p), q), LEAST(r, s)); i++)
      a[i] = 0;
    for (int i = p; i < LEAST(LEAST(LEAST(p + 16 - 16 * tile, n), q), LEAST(r, s)); i++)
      b[i] = 0;
  }
}

void own_buffers(int n) {
  double *buffer;
#pragma omp parallel private(buffer)
  {
    buffer = malloc(n * sizeof *buffer);
#pragma omp for
    for (int i = 0; i < N; i++) {
      for (int j = 0; j < n; j++)
        buffer[j] = i;
      a[i] = buffer[0];
    }
    free(buffer);
  }
}

void orphaned(int n, double *x, double *y, double *scratch) {
  scratch[0] = 0;
#pragma omp for nowait
  for (int i = 0; i < n; i++) // race on x: x[n - 1 - i]
    x[i] = i;
#pragma omp for
  for (int i = 0; i < n; i++)
    y[i] = x[n - 1 - i];
}

void teams_have_no_barrier(void) {
#pragma omp target teams map(a, b)
  {
#pragma omp distribute
    for (int i = 0; i < N; i++) // race on a: one team
      a[i] = i;
#pragma omp distribute
    for (int i = 0; i < N; i++)
      b[i] = a[N - 1 - i];
  }
}

void teams_of_threads(int n) {
  int j;
#pragma omp target teams distribute map(grid)
  for (int i = 0; i < n; i++) {
#pragma omp parallel for
    for (j = 0; j < n; j++)
      grid[i][j] = 0;
  }
}

void result_read_too_soon(int n) {
#pragma omp parallel
  {
#pragma omp for reduction(+ : total) nowait
    for (int i = 0; i < n; i++) // race on total: stores its result in total
      total += a[i];
    b[omp_get_thread_num()] = total;
  }
}
