// y = 2 * x, where each V above 1 but the last misbehaves in its own way.
__global__ void faulty(float *x, float *y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
#if V == 2
    y[i + (1ull << 36)] = 0;
#elif V == 3
    // Far over the time limit, but not for ever: the card may have other users.
    for (const long long start = clock64(); clock64() - start < 40000000000ll;) {}
#elif V == 4
#error four is not supported
#elif V == 5
    if (i % 2) return;
#elif V == 6
    if (i == 0) y[n] = 0;
#endif
    y[i] = 2 * x[i];
#if V == 8
    x[i] = 0;
#endif
}

extern "C" __global__ void twice(const float *x, float *y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}

// Takes a known time, to hold the timings against.
extern "C" __global__ void spin(float *y, unsigned long long nanoseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < nanoseconds);
    y[0] = 1;
}
