#include <stdio.h>
#include <sys/resource.h>

enum { ROWS = 3 << 20, LENGTH = 2 };
static unsigned cells[ROWS][LENGTH], *rows[ROWS];

__attribute__((noinline)) void stir(int n, int m, int rounds, unsigned **table) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k < rounds; k++)
        table[i][j] = (table[i][j] ^ table[i][j] >> 7) * 2654435761u + (unsigned)i;
}

static long peak(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

int main(int count, char **words) {
  (void)words;
  for (long i = 0; i < ROWS; i++)
    rows[i] = cells[i * 7 % ROWS], rows[i][0] = 1;
  long before = peak();
  stir(ROWS, LENGTH * count, 120 * count, rows);
  printf("%u\ngrown by under 36 MB: %s\n", cells[ROWS - 1][1], peak() - before < 36 << 10 ? "yes" : "no");
}
