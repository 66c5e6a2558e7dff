#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 1 << 22 };
static unsigned out[N];
static sigjmp_buf failed;
unsigned work(void);

static void give_up(int number) { siglongjmp(failed, number); }

__attribute__((noinline)) static void scale(int n, const unsigned *in) {
  for (int i = 0; i < n; i++)
    out[i] = in[i] / 3 + in[i] / 7;
}

int main(void) {
  int file = fileno(tmpfile());
  const unsigned *in = mmap(NULL, sizeof out, PROT_READ, MAP_SHARED, file, 0);
  printf("%u, %d\n", work(), ftruncate(file, sizeof out / 4 * 3));
  signal(SIGBUS, give_up);
  for (volatile int round = 0; round < 10; round++)
    if (sigsetjmp(failed, 1))
      puts("the file is too short");
    else
      scale(N, in);
  return (int)out[0];
}
