#include <pthread.h>
#include <stdio.h>

enum { N = 1 << 16 };
static struct {
  float x, y;
} points[N];
static float scaled[N];
int has_failed;

static void *scale(void *unused) {
  for (int i = 0; i < N; i++)
    scaled[i] = points[i].x * 3 / 7;
  fflush(stdout);
  for (int i = 0; i < N; i++)
    if (scaled[i] < 0)
      has_failed = 1;
  return unused;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, scale, NULL);
  for (int i = 0; i < N; i++)
    points[i].y = (float)i / 3;
  has_failed = 2;
  pthread_join(other, NULL);
  printf("%g %g %d\n", scaled[9], points[9].y, has_failed);
}
