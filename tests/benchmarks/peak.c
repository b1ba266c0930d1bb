/* Prints the most floating-point operations a second that one core does in vectors of LANES floats,
 * from the fastest of many short rounds. */
#include <stdio.h>
#include <time.h>

typedef float Vector __attribute__((vector_size(4 * LANES)));

enum { kSums = 12, kSteps = 100000, kRounds = 200 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

int main(void) {
  volatile float unknown = 0.5F;
  double least = 1e9;
  for (int round = 0; round < kRounds; ++round) {
    const double start = now();
    const Vector factor = (Vector){0} + unknown;
    Vector sums[kSums];
    for (int i = 0; i < kSums; ++i) sums[i] = factor * (float)i;
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
      for (int i = 0; i < kSums; ++i) sums[i] = (sums[i] * factor) + factor;
    }
    for (int i = 1; i < kSums; ++i) sums[0] += sums[i];
    for (int lane = 1; lane < LANES; ++lane) sums[0][0] += sums[0][lane];
    unknown = sums[0][0] / (2 * kSums * LANES);
    const double seconds = now() - start;
    if (seconds < least) least = seconds;
  }
  printf("%g\n", 2.0 * LANES * kSums * kSteps / least);
  return 0;
}
