/* Pragmas, attributes and built-in functions that are not known to be harmless cost the loops that they affect, and no others. */
#include "harness.h"
#include <stddef.h>

static int in[MAX], out[MAX];

#pragma pack(push, 1)
struct record {
  char tag;
  int value;
};
typedef struct later later;
#pragma pack(pop)

struct later {
  char tag;
  int value;
};
struct holder {
  struct record first;
};
enum { RECORD_BYTES = sizeof(struct holder) };
static struct record one = {1, 2};
static later many[MAX];

KERNEL layouts(int n) {
  const int step = sizeof one;
  int small = offsetof(struct record, value), value = one.value;
  for (int i = 0; i < n; i++) // left: #pragma pack(push, 1)
    out[i] = i * RECORD_BYTES;
  SHOW(out, n);
  for (int i = 0; i < n; i++) // left: #pragma pack(push, 1)
    out[i] += i * step;
  SHOW(out, n);
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] = many[i].value * value + in[i] * small;
}

int table[MAX + 1];
extern int twin[MAX + 1] __attribute__((alias("table")));
static int hidden;
extern int shown __attribute__((alias("hidden")));
extern int labelled[MAX + 1] __asm__("table");

KERNEL aliases(int n, int *other) {
  for (int i = 0; i < n; i++) // left: it depends on
    out[i] = twin[i] * 3;
  for (int i = 0; i < n; i++) // left: it depends on
    other[0] += hidden & i;
  for (int i = 0; i < n; i++) // left: a name in assembly
    out[i] += labelled[i];
}

int replaceable(int x) { return x + 1; }
#pragma weak replaceable

static int careful(int x) __attribute__((no_sanitize("undefined")));
static int careful(int x) { return x * 3; }

__attribute__((always_inline, const, unused, __nothrow__)) static inline int plain(int x) { return x * 5; }

enum { SMALL = 3, LARGE = 0x80000000 };
extern int absent __attribute__((weak));

KERNEL disputed(int n) {
  for (int i = 0; i < n; i++) // left: values beyond `int`
    out[i] = in[i] * SMALL;
  for (int i = 0; i < n; i++) // left: the attribute `weak`
    out[i] += n < 0 ? absent : in[i];
  SHOW(out, n);
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] += in[i] * (int)_Alignof(long);
}

KERNEL callees(int n) {
  for (int i = 0; i < n; i++) // left: #pragma weak
    out[i] = replaceable(in[i]);
  for (int i = 0; i < n; i++) // left: the attribute `no_sanitize`
    out[i] += careful(in[i]);
  SHOW(out, n);
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] += plain(in[i]);
}

static inline void body(int n) {
  for (int i = 0; i < n; i++) // left: inlined into `tuned`
    out[i] = in[i] * 7;
}

__attribute__((optimize("O3"))) KERNEL tuned(int n) {
  body(n);
  for (int i = 0; i < n; i++) // left: the attribute `optimize`
    out[i] += in[i] * 9;
}

KERNEL with_unknown_pragma(int n) {
#pragma of_a_later_compiler
  for (int i = 0; i < n; i++) // left: #pragma of_a_later_compiler
    out[i] = in[i] * 11;
}

KERNEL after_it(int n) {
  if (n < 0)
    __asm__("" : : "r"(out));
#pragma GCC diagnostic ignored "-Wshadow"
#pragma acc parallel loop
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] += in[i] * 13;
}

KERNEL effects(int n) {
  int calls = 0;
  for (int i = 0; i < n; i++) // left: a hint that is not a constant
    out[i] = (int)__builtin_expect(in[i], calls++);
  for (int i = 0; i < n; i++) { // left: whose length has a side effect
    int row[++calls];
    row[0] = in[i];
    out[i] += row[0];
  }
  for (int i = 0; i < n; i++) // left: a compiler built-in
    out[i] += in[i] * __builtin_constant_p(MAX);
  SHOW(out, calls);
  for (int i = 0; i < n; i++) // fast: vectorize
    out[i] = __builtin_expect(in[i] > 0, 1) ? in[i] : 2;
}

struct pair {
  int first, second;
};

KERNEL in_registers(register int n, register int *to, register const int *from) {
  register struct pair factors = {n, 3};
  for (register int i = 0; i < n; i++) // fast: vectorize
    to[i] = from[i] * 2;
  SHOW(out, n);
  for (int i = 0; i < n; i++) // left: a `register` variable
    to[i] *= factors.second;
  while (n-- > 0) // left: a `register` variable
    *to++ += *from++;
  SHOW(out, (int)(to - out));
}

int main(void) {
  EACH_SIZE(n) {
    FILL(int, in);
    FILL(int, table);
    hidden = n;
    layouts(n), SHOW(out, n), aliases(n, &shown), SHOW(out, hidden), callees(n), SHOW(out, n);
    tuned(n), SHOW(out, n), with_unknown_pragma(n), after_it(n), SHOW(out, n);
    disputed(n), SHOW(out, n), effects(n), SHOW(out, n), in_registers(n, out, in);
  }
}
