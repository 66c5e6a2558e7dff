#include <stdio.h>

static const unsigned char data[] = {
#if __has_embed("data")
#embed "data"
#endif
};
static unsigned out[1 << 16];

static void stir(void) {
  for (unsigned i = 0; i < 1 << 16; i++)
    out[i] = out[i] * 7 + i / 3;
}

int main(void) {
  for (unsigned i = 0; i < 1 << 16; i++)
    out[i] = i % (sizeof data + 1) * 3;
  stir();
  printf("%u\n", out[1000]);
}
