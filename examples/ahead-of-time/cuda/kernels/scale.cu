__global__ void scale_kernel(float *values, float factor, unsigned n) {
    unsigned i = blockIdx.x * BLOCK * TILE + threadIdx.x;
    for (int step = 0; step < TILE && i < n; step++, i += BLOCK) values[i] *= factor;
}

extern "C" int scale(float *values, float factor, unsigned n, cudaStream_t stream) {
    scale_kernel<<<(n + BLOCK * TILE - 1) / (BLOCK * TILE), BLOCK, 0, stream>>>(values, factor, n);
    return cudaGetLastError();
}
