/* Only what a nest uses goes to the device, only what it stores comes back, and what would differ stays on the CPU. */
#include "../harness.h"
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 1 << 16, PER_PAGE = PAGE / sizeof(double) };
static double a[MAX][MAX], b[MAX][MAX], x[MAX], y[MAX];
static int order[MAX];

KERNEL window(int n, int pitch, double *to, const double *from) {
  for (int i = 0; i < n; i++) // device: a thread for each i, j
    for (int j = 0; j < n; j++)
      to[i * pitch + j] = from[i * pitch + j] * 3;
}

KERNEL row_pointers(int n, double **to, double **from) {
  for (int i = 1; i < n; i++) // device: a thread for each i, j
    for (int j = 0; j < n; j++)
      to[i][j] = from[i][j] - from[i - 1][j];
}

KERNEL looked_up(int n) {
  for (int i = 0; i < n; i++) // device: a thread for each i
    y[i] = x[order[i]] / 7;
}

/* Where the test fails, `to` is read-only. */
KERNEL stores_some(int n, double *to, const double *from) {
  for (int i = 0; i < n; i++) // device: a thread for each i
    if (from[i] > 0)
      to[i] = from[i];
}

/* Where the test fails, there is no `from`. */
KERNEL reads_some(int n, double *to, const double *from) {
  for (int i = 0; i < n; i++) // host: do not exist
    if (to[i] > 0)
      to[i] = from[i];
}

KERNEL overlapping(int n, double *to, const double *from) {
  for (int i = 0; i < n; i++) // host: overlap
    to[i] = from[i] + 1;
}

KERNEL negative_root(int n) {
  for (int i = 0; i < n; i++) // host: domain
    y[i] = sqrt(x[i]);
}

KERNEL exponential(int n) {
  for (int i = 0; i < n; i++) // host: exp
    for (int j = 0; j < n; j++)
      a[i][j] = exp(b[i][j]);
}

KERNEL rounded_up(int n) {
  for (int i = 0; i < n; i++) // host: rounded
    y[i] = x[i] / 3;
}

KERNEL in_a_child(int n) {
  for (int i = 0; i < n; i++) // host: forked
    y[i] = x[i] / 5;
}

static void differences(int n, double *to, const double *from) {
  for (int i = 1; i < n; i++)
    to[i] = (from[i] - from[i - 1]) / 4;
}

static void advance(int n, double *to, const double *flux) {
  for (int i = 1; i < n - 1; i++)
    to[i] += flux[i + 1] - flux[i];
}

/* The arrays stay on the device from one callee to the next. */
KERNEL sweeps_in_callees(int n) {
  for (int t = 0; t < n; t++) // device: a thread for each i
    differences(n, y, x), advance(n, x, y);
}

static double *pages(int second_access) {
  double *first = mmap(0, 2L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (first == MAP_FAILED || mprotect(first + PER_PAGE, PAGE, second_access))
    abort();
  return first;
}

int main(void) {
  double *to[MAX], *from[MAX], *constant = pages(PROT_READ), *missing = pages(PROT_NONE);
  srand(7);
  for (int i = 0; i < MAX; i++)
    to[i] = a[(i * 11) % MAX], from[i] = b[MAX - 1 - i], order[i] = (int)(next_random() % MAX);
  EACH_SIZE(n) {
    FILL(double, b);
    FILL(double, x);
    window(n, MAX, &a[3][2], &b[1][4]), SHOW(a, n), row_pointers(n, to, from), SHOW(a, n);
    looked_up(n), SHOW(y, n), overlapping(n, x + 1, x), SHOW(x, n), exponential(n), SHOW(a, n);
    sweeps_in_callees(n), SHOW(x, n);
  }
  for (int i = 0; i < MAX; i++)
    x[i] = i < 100 ? i + 1 : -1;
  stores_some(MAX, constant + PER_PAGE - 100, x), show_bytes("constant", 0, constant, PAGE);
  reads_some(MAX, x, missing + PER_PAGE - 100), SHOW(x, 0);
  errno = 0, negative_root(MAX), printf("%d\n", errno), SHOW(y, 0);
  FILL(double, x);
  fesetround(FE_UPWARD), rounded_up(MAX), fesetround(FE_TONEAREST), SHOW(y, 0);
  printf("%d\n", rand());
  fflush(stdout);
  if (fork() == 0)
    in_a_child(MAX), SHOW(y, 0), fflush(stdout), _exit(0);
  wait(0);
}
