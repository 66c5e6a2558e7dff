int printf(const char *, ...);
unsigned work(void);

double open, close, read, write, stat, syscall, madvise, sched_yield, dprintf, getpid, clock_gettime;

int main(void) { printf("%u\n", work() + work()); }
