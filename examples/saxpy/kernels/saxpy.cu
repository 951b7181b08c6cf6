// y = a * x + y. A thread updates TILE elements, BLOCK apart, so that accesses coalesce.
extern "C" __global__ void saxpy(float a, const float *__restrict__ x, float *__restrict__ y,
                                 unsigned long long n) {
    size_t first = (size_t)blockIdx.x * (BLOCK * TILE) + threadIdx.x;
#pragma unroll
    for (int step = 0; step < TILE; step++) {
        size_t i = first + step * BLOCK;
        if (i < n) y[i] += a * x[i];
    }
}
