/* The anti and output dependences here come only from using the names X and Y twice.
 * Renaming leaves the two flow dependences, from S1 to S3 and to S4. */
#include <stdio.h>

static double X[100], Y[100], Z[100];

static void update(double c) {
#pragma loopwright rename(Y) rename(X)
  for (int i = 0; i < 100; i++) {
    Y[i] = X[i] / c; /* S1 */
    X[i] = X[i] + c; /* S2 */
    Z[i] = Y[i] + c; /* S3 */
    Y[i] = c - Y[i]; /* S4 */
  }
}

int main(void) {
  for (int i = 0; i < 100; i++)
    X[i] = i * 0.7;
  update(3);
  for (int i = 0; i < 100; i++)
    printf("%.17g %.17g %.17g\n", X[i], Y[i], Z[i]);
  return 0;
}
