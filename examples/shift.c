/* S1 reads what S2 wrote one iteration before, but nothing leads back to S2. Running S1 one iteration earlier
 * brings each pair together. The first S1 and the last S2 are left over, and the 99 iterations between are parallel. */
#include <stdio.h>

static double A[100], B[101], C[100], D[100];

static void update(void) {
#pragma loopwright shift(S1, i, -1) parallel(i)
  for (int i = 0; i < 100; i++) {
    A[i] = A[i] + B[i];     /* S1 */
    B[i + 1] = C[i] + D[i]; /* S2 */
  }
}

int main(void) {
  for (int i = 0; i < 100; i++) {
    A[i] = i;
    B[i] = i * 0.1;
    C[i] = i % 7;
    D[i] = i * 0.3;
  }
  update();
  for (int i = 0; i < 100; i++)
    printf("%.17g %.17g\n", A[i], B[i + 1]);
  return 0;
}
