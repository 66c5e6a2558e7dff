/* Searches and `do` loops, whose jumps normalization removes. What stands around those jumps must not get lost. */
#include "harness.h"

enum { LONG = 4000 };
static float a[LONG], b[LONG];
static int keys[LONG], marks[LONG], hints;

#define SEARCH __attribute__((noinline)) static int

KERNEL plain(int n) {
  int i = 0;
  do { // fast: vectorize
    a[i] += 2 * b[i];
  } while (++i < n);
}

KERNEL length_with_effect(int n) {
  int i = 0, length = 1;
  do { // left: an array whose length has a side effect
    marks[i] = 2 * keys[i] + sizeof(int(*)[length++]);
  } while (++i < n);
  printf("%d\n", length);
}

SEARCH hint_with_effect(int n, int key) {
  int i;
  for (i = 0; i < n; i++)
    if (__builtin_expect(keys[i] == key, hints++))
      break;
  return i;
}

/* The first `break` ends only the `do`. */
SEARCH break_in_a_macro(int n, int key) {
  int i;
  for (i = 0; i < n; i++) {
    do {
      if (keys[i] & 1) {
        marks[i] = 7;
        break;
      }
    } while (0);
    if (keys[i] == key)
      break;
  }
  return i;
}

/* The search runs with the value of the first clause, not with that of the declaration. */
SEARCH set_in_the_first_clause(int n) {
  int i, thousands = 2;
  for (thousands = 1, i = 0; i < n; i++) // fast: vectorize
    if (keys[i] == 1000 * thousands)
      break;
  return i;
}

static int first_of(int first, int second) { return first; }

/* The inner test needs a statement, for its second argument. */
KERNEL test_without_a_body(int n, int other) {
  int i;
  for (int j = 0; j < n; j++) {
    for (i = 0; i < first_of(n, abs(other)); i++)
      ;
    marks[j] = i + keys[j];
  }
}

int main(void) {
  FILL(float, b);
  for (int i = 0; i < LONG; i++)
    keys[i] = i;
  for (int n = 1; n < LONG; n = 3 * n + 2) {
    plain(n), SHOW(a, n);
    length_with_effect(n), SHOW(marks, n);
    printf("%d ", hint_with_effect(n, 700));
    printf("%d %d %d\n", hints, break_in_a_macro(n, 700), set_in_the_first_clause(n)), SHOW(marks, n);
    test_without_a_body(n, -n), SHOW(marks, n);
  }
}
