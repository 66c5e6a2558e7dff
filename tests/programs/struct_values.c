/* Structs that are copied, passed and returned whole. */
#include "harness.h"

typedef struct {
  float x, y, z;
} vector;

typedef struct {
  vector centre;
  float radius;
} ball;

typedef struct {
  int next, weight;
} link;

typedef struct {
  char tag;
  double value;
} padded;

static ball balls[MAX];
static vector pulls[MAX];
static link links[MAX];
static float out[MAX];

static vector plus(vector a, vector b) { return (vector){a.x + b.x, a.y + b.y, a.z + b.z}; }

static vector scaled(vector a, float by) {
  a.x *= by, a.y *= by, a.z *= by;
  return a;
}

static float dot(vector a, vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static vector longer(vector a, vector b) {
  if (dot(a, a) > dot(b, b))
    return a;
  return b;
}

static void flatten(vector *a) { a->z = 0; }

KERNEL all_pairs(int n) {
  for (int i = 0; i < n; i++) { // fast: parallel
    vector sum = {0};
    for (int j = 0; j < n; j++) {
      vector gap = plus(balls[j].centre, scaled(balls[i].centre, -1));
      sum = plus(sum, scaled(gap, balls[j].radius / (1 + dot(gap, gap))));
    }
    pulls[i] = sum;
  }
}

KERNEL turned(int n, vector axis) {
  for (int i = 0; i < n; i++) { // fast:
    ball own = {.centre = longer(pulls[i], out[i] > 0 ? axis : balls[i].centre)};
    own.centre = (vector){own.centre.y, own.centre.z, own.centre.x};
    flatten(&own.centre);
    out[i] = scaled(own.centre, 3).y + own.centre.x + own.centre.z + own.radius;
  }
}

KERNEL into_a_total(int n) {
  vector total = {1, 2, 3};
  for (int i = 0; i < n; i++) { // fast:
    out[i] = dot(pulls[i], pulls[i]) / (dot(pulls[i], pulls[i]) + 3) + balls[i].radius;
    total = plus(total, pulls[i]);
  }
  printf("%a %a %a\n", total.x, total.y, total.z);
}

KERNEL along_links(int n) {
  for (int i = 0; i < n; i++) { // fast:
    link at = links[i];
    at = links[at.next];
    out[i] = (float)at.weight / 3 + (float)at.next;
  }
}

KERNEL with_padding(int n, padded *to, const padded *from) {
  for (int i = 0; i < n; i++) // left: padding
    to[i] = from[i];
}

KERNEL given_twice(int n) {
  for (int i = 0; i < n; i++) { // left: twice
    ball own = {.centre = pulls[i], .centre.y = 2}; // NOLINT(clang-diagnostic-initializer-overrides)
    out[i] = own.centre.x + own.centre.y;
  }
}

KERNEL counting_initializer(int n) {
  int k = 0;
  for (int i = 0; i < n / 2; i++) { // left: increment
    float pair[2] = {out[k++], out[k++]}; // NOLINT(clang-diagnostic-unsequenced)
    pulls[i].x = pair[0] - pair[1];
  }
}

int main(void) {
  static padded first[MAX], second[MAX];
  FILL(char, first);
  EACH_SIZE(n) {
    FILL(float, balls);
    for (int i = 0; i < MAX; i++)
      links[i] = (link){(int)(next_random() % MAX), i};
    all_pairs(n), SHOW(pulls, n), turned(n, (vector){3, 4, 5}), SHOW(out, n);
    into_a_total(n), SHOW(out, n), along_links(n), SHOW(out, n);
    given_twice(n), SHOW(out, n);
    with_padding(n, second, first), SHOW(second, n), counting_initializer(n), SHOW(pulls, n);
  }
}
