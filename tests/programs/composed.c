/* One idiom makes a value, and another uses it. */
#include "harness.h"

static float rows[MAX][MAX], point[MAX], sums[MAX];
static struct {
  float least;
  int where;
} record;

KERNEL nearest(int n, int m) {
  int best = -1;
  float least = 1e30f;
  for (int c = 0; c < n; c++) { // fast: vectorize|jam parallel
    float d = 0;
    for (int i = 0; i < m; i++)
      d += (point[i] - rows[c][i]) * (point[i] - rows[c][i]);
    if (d < least)
      least = d, best = c;
  }
  printf("%d %a\n", best, least);
}

KERNEL last_fullest(int n, int m) {
  int best = -1, most = 0;
  for (int c = 0; c < n; c++) { // fast: vectorize
    int count = 0;
    for (int i = 0; i < m; i++)
      count += rows[c][i] > 7;
    if (count >= most)
      best = c, most = count;
  }
  printf("%d %d\n", best, most);
}

KERNEL saddle(int n, int m) {
  record.least = 99, record.where = -1;
  for (int c = 0; c < n; c++) { // fast: parallel
    float top = -99;
    for (int i = 0; i < m; i++)
      if (rows[c][i] > top)
        top = rows[c][i];
    sums[c] = top;
    if (top < record.least)
      record.least = top, record.where = c;
  }
  printf("%d %a\n", record.where, record.least);
}

int main(void) {
  EACH_SIZE(n) EACH_SIZE(m) {
    FILL(float, rows);
    FILL(float, point);
    nearest(n, m), last_fullest(n, m), saddle(n, m), SHOW(sums, n);
  }
}
