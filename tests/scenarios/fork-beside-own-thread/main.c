#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

unsigned work(void);

static void *idle(void *nothing) {
  pause();
  return nothing;
}

static void use_openmp(void) {
  int members = 0;
#pragma omp parallel reduction(+ : members)
  members++;
  printf("a team of %d\n", members);
}

static void work_beside_a_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  printf("%u\n", work() + work());
}

static void in_child(void (*task)(void)) {
  int status;
  fflush(stdout);
  if (fork() == 0) {
    alarm(5);
    task();
    exit(0);
  }
  wait(&status);
  printf("the child gave %d\n", status);
}

int main(void) {
  work_beside_a_thread();
  in_child(use_openmp);
  use_openmp();
  in_child(work_beside_a_thread);
}
