/* Sizes and pointers in structs, arrays of structs, constant tables, and inlined functions. */
#include "harness.h"
#include <assert.h>

typedef struct {
  int rows, cols;
  unsigned char *data;
} Image;

typedef struct {
  Image *image;
  struct {
    long total;
  } tally;
} Job;

typedef struct {
  float position[3];
  int kind;
  double mass;
} Particle;

static unsigned char pixels[MAX * MAX];
static Particle particles[MAX];
static double a[MAX][MAX], b[MAX][MAX];
static const int down[4] = {-1, 1, 0, 0}, across[4] = {0, 0, -1, 1};
static double gain = 0.5;

KERNEL brighten(Job *job, int times) {
  for (int t = 0; t < times; t++) // fast: vectorize
    for (int y = 0; y < job->image->rows; y++)
      for (int x = 0; x < job->image->cols; x++) {
        job->image->data[y * job->image->cols + x] += 3;
        job->tally.total += x;
      }
}

KERNEL overwrites_its_size(Image *image) {
  for (int x = 0; x < image->cols; x++) // original: may overlap
    image->data[x] = (unsigned char)(x / 8);
}

KERNEL read_only_sometimes(int n, const Job *job) {
  for (int i = 0; i < n; i++) // left: only under a condition
    if (a[0][i] > 1e9)
      a[0][i] = job->tally.total;
}

KERNEL drift(const int *n, Particle *all) {
  for (int i = 0; i < *n; i++) { // fast: parallel
    Particle *p = &all[i];
    for (int axis = 0; axis < 3; axis++)
      p->position[axis] += (float)(p->mass / (axis + 2));
    p->kind += i;
  }
}

KERNEL by_a_table(int n) {
  for (int i = 1; i < n - 1; i++) // fast: parallel vectorize
    for (int j = 1; j < n - 1; j++) {
      const double weight[4] = {0.1, 0.2, 0.3, 0.4};
      double sum = 0;
      for (int k = 0; k < 4; k++)
        sum += weight[k] * b[i + down[k]][j + across[k]];
      a[i][j] = sum;
    }
}

static int clamp(int value, int low, int high) {
  if (value < low)
    return low;
  return value > high ? high : value;
}

static double dot(int n, const double *x, const double *y) {
  double sum = 0;
  while (n-- > 0)
    sum += *x++ * *y++;
  return sum * gain;
}

static void scale_row(double *row, int n, double by) {
  if (by == 0)
    return;
  for (int j = 0; j < n; j++)
    row[j] *= by;
}

static void split(double value, double *half, double *rest) { *half = value / 2, *rest = value - *half; }

KERNEL clamped(int n) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    for (int j = 0; j < n; j++)
      a[i][j] = b[clamp(i - 1, 0, n - 1)][clamp(j + 2, 0, n - 1)] - b[i][j > 0 ? j - 1 : 0];
}

KERNEL wrapped(int n) {
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    for (int j = 0; j < n; j++)
      a[i][j] = b[i][j == n - 1 ? 0 : j + 1] - b[i][j == 0 ? n - 1 : j - 1];
}

KERNEL through_calls(int n) {
  for (int i = 0; i < n; i++) // fast: jam
    for (int j = 0; j < n; j++)
      a[i][j] = dot(n, b[i], b[j]);
  for (int i = 0; i < n; i++) // fast: parallel vectorize
    scale_row(a[i], n, (int)b[i][0]);
  for (int i = 0; i < n; i++) { // fast: vectorize
    double half, rest;
    if (a[1][i] < 0)
      continue;
    split(a[1][i], &half, &rest);
    a[2][i] = half * rest;
  }
}

static int pixel(Image image, int x, int y) {
  assert(x < image.cols && y < image.rows);
  return image.data[y * image.cols + x];
}

static void give_up(int code) __attribute__((noreturn));
static void give_up(int code) { SHOW(a, code), exit(code); }

KERNEL by_value(Image image) {
  for (int y = 0; y < image.rows; y++) // fast: parallel vectorize
    for (int x = 0; x < image.cols; x++)
      a[y][x] = pixel(image, x, y) / 255.0;
}

KERNEL stops_early(int n) {
  for (int i = 0; i < n; i++) { // original: does not hold
    if (i > 150)
      give_up(3);
    a[0][i] += i;
  }
}

int main(void) {
  FILL(double, b);
  for (int i = 0; i < MAX; i++)
    particles[i].mass = b[0][i];
  EACH_SIZE(n) {
    Image image = {n, n / 2 + 1, pixels}, own = {1, 8, (unsigned char *)&own};
    Job job = {&image, {5}};
    brighten(&job, 2), brighten(NULL, 0), SHOW(pixels, (int)job.tally.total);
    overwrites_its_size(&own), printf("%d\n", own.cols);
    read_only_sometimes(n, NULL);
    drift(&n, particles), SHOW(particles, n);
    by_a_table(n), SHOW(a, n);
    clamped(n), SHOW(a, n);
    wrapped(n), SHOW(a, n);
    through_calls(n), SHOW(a, n);
    by_value(image), SHOW(a, n);
    stops_early(n);
  }
}
