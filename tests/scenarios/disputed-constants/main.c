#include <stdio.h>

enum { LOW = 1, HIGH = 0x80000000 };
enum { FROM_LOW = sizeof(LOW) + (LOW - 2 > 0) };
enum __attribute__((mode(HI))) narrow { ONLY };
struct { char tag; _Alignas(16) int value; } wide;
struct { unsigned few : 3; unsigned long many : 40; } bits;
struct padded { char tag; _Atomic struct { char bytes[3]; } three; };
struct __attribute__((packed)) early;
struct early { char tag; int value; };
typedef float vector __attribute__((vector_size(64)));
extern int absent __attribute__((weak));

int in[3000];
double out[3000];

#define TRY(value)                \
  for (int i = 0; i < 3000; i++)  \
    out[i] = in[i] + (double)(value); \
  printf("%s = %a\n", #value, out[9])

int main(void) {
  TRY(~LOW);
  TRY(FROM_LOW);
  TRY((enum narrow)-1);
  TRY(__alignof__(wide.value));
  TRY(_Alignof(vector));
  TRY(_Generic(bits.few, unsigned: 1, int: 2, default: 3));
  TRY(_Generic(bits.many + 0, unsigned long: 1, default: 2));
  TRY(sizeof(struct padded));
  TRY(sizeof(struct early));
  TRY(sizeof __PRETTY_FUNCTION__);
  TRY(__builtin_classify_type((_Bool)1));
  TRY(in[i] ? absent : 1);
}
