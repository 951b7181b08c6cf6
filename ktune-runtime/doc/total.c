// For the example of `LauncherHandle`.
float total(const float *values, unsigned long n) {
    float sums[LANES] = {0};
    for (unsigned long i = 0; i < n; i++) sums[i % LANES] += values[i];
    for (int lane = 1; lane < LANES; lane++) sums[0] += sums[lane];
    return sums[0];
}
