#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { N = 700 };
static double grid[N][N], zeros[N][N];
static sigjmp_buf timed_out;

void relax(int steps, int n, double (*grid)[n]);

static void give_up(int number) { siglongjmp(timed_out, number); }

int main(void) {
  static int round, written;
  signal(SIGALRM, give_up);
  for (round = 1; round <= 20; round++) {
    if (!sigsetjmp(timed_out, 1)) {
      setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 37L * round * round}, NULL);
      relax(1000000, N, grid);
    }
    memset(grid, 0, sizeof grid);
    usleep(5000);
    written += memcmp(grid, zeros, sizeof grid) != 0;
  }
  relax(40, N, grid);
  printf("written to afterwards: %d times; %a\n", written, grid[N / 2][N - 9]);
}
