#include <hip/hip_runtime.h>

// Through a square of shared memory, so that both the reads and the writes are contiguous.
__global__ void transpose(const float *in, float *out, int n) {
    __shared__ float square[SIDE][SIDE + PAD];
    const int left = blockIdx.x * SIDE, top = blockIdx.y * SIDE, x = threadIdx.x;
    for (int y = threadIdx.y; y < SIDE; y += ROWS)
        if (left + x < n && top + y < n) square[y][x] = in[(top + y) * n + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < SIDE; y += ROWS)
        if (top + x < n && left + y < n) out[(left + y) * n + top + x] = square[x][y];
}
