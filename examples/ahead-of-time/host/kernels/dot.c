#include <stddef.h>

// Separate sums let the compiler use vectors without reordering any.
float dot(const float *x, const float *y, size_t n) {
    float sums[LANES] = {0}, total = 0;
    size_t i = 0;
    for (; i + LANES <= n; i += LANES)
        for (int lane = 0; lane < LANES; lane++) sums[lane] += x[i + lane] * y[i + lane];
    for (; i < n; i++) total += x[i] * y[i];
    for (int lane = 0; lane < LANES; lane++) total += sums[lane];
    return total;
}
