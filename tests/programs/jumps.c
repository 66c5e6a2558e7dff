/* Jumps that lead forward, and so are branches. */
#include "harness.h"

static float a[MAX], b[MAX], c[MAX], d[MAX];
static int kind[MAX];

KERNEL either_arm(int n) {
  int k = 0;
  for (int i = 0; i < n; i++) { // fast: vectorize
    if (a[i] > 0)
      goto positive;
    b[i] = -b[i] * 0.5f + c[i];
    if (b[i] < 1)
      goto both;
    c[i] -= 1;
    goto both;
  positive:
    c[i] = c[i] * 0.25f + b[i];
  both:
    d[k++] = b[i] - c[i];
  }
}

KERNEL by_kind(int n) {
  for (int i = 0; i < n; i++) { // fast: vectorize
    switch (kind[i]) {
    case 1:
    case -1:
      a[i] += b[i];
    case 2 ... 4: {
      if (b[i] > 0)
        break;
      b[i] *= 0.5f;
      break;
    }
    default:
      a[i] -= 1;
      break;
    case 5:
      continue;
    case 6:
      goto last;
    }
    c[i] += a[i];
  last:
    b[i] += 1;
  }
}

KERNEL nested(int n, unsigned long mode) {
  for (int i = 0; i < n; i++) // fast: vectorize
    switch (mode) {
    case -1:
      switch (kind[i] & 1) {
      case 0:
        a[i] *= 0.5f;
        break;
      }
      if (a[i] > 1)
        break;
    case 0:
      b[i] += a[i];
    }
}

/* The second call of the loop reads what the first left in `last`. */
KERNEL past_an_assignment(int n) {
  float last = 0;
  for (int round = 0; round < 2; round++, putchar('.'))
    for (int i = 0; i < n; i++) {
      a[i] = a[i] * 0.5f + b[i] * c[i];
      if (i < 3)
        goto use;
      last = b[i];
    use:
      c[i] = last;
    }
}

KERNEL past_a_declaration(int n) {
  for (int i = 0; i < n; i++) {
    if (a[i] > 2)
      goto declare;
    if (b[i] > 0)
      goto use;
  declare:;
    float x = c[i] + 1;
  use:
    if (a[i] > 2 || !(b[i] > 0))
      c[i] = x * 0.5f; // NOLINT(clang-analyzer-core.UndefinedBinaryOperatorResult)
  }
}

KERNEL backward(int n) {
  for (int i = 0; i < n; i++) { // left: `goto`
  again:
    a[i] *= 0.5f;
    if (a[i] > 1)
      goto again;
  }
}

KERNEL out_of_the_inner_loop(int n) {
  for (int i = 0; i < n; i++) { // left: `goto`
    if (a[i] > 4)
      goto next;
    for (int j = 0; j < i; j++)
      if (b[j] > a[i])
        goto next;
    c[i] += 1;
  next:;
  }
}

KERNEL out_after_a_switch(int n) {
  for (int i = 0; i < n; i++) { // left: `break`
    switch (kind[i]) {
    case 1:
      a[i] += 1;
      break;
    }
    if (a[i] > 7)
      break;
  }
}

int main(void) {
  EACH_SIZE(n) {
    FILL(float, a);
    FILL(float, b);
    FILL(float, c);
    FILL(int, kind);
    either_arm(n), SHOW(d, n), by_kind(n), SHOW(a, n), SHOW(b, n), SHOW(c, n);
    nested(n, -1), nested(n, 0), nested(n, 1), SHOW(a, n), SHOW(b, n);
    past_an_assignment(n), past_a_declaration(n), SHOW(c, n);
    backward(n), out_of_the_inner_loop(n), out_after_a_switch(n), SHOW(a, n), SHOW(c, n);
  }
}
