extern "C" __global__ void negate(float *values, unsigned n) {
    unsigned i = blockIdx.x * BLOCK * TILE + threadIdx.x;
    for (int step = 0; step < TILE && i < n; step++, i += BLOCK) values[i] = -values[i];
}
