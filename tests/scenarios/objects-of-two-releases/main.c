#include <stdio.h>

unsigned first_work(void), second_work(void), third_work(void);

int main(void) {
  for (int round = 0; round < 3; round++)
    printf("%u %u %u\n", first_work(), second_work(), third_work());
}
