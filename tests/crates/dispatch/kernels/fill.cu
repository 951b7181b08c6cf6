__global__ void fill(T *y, int n) {
    for (int i = (blockIdx.x * blockDim.x + threadIdx.x) * TILE, end = min(i + TILE, n); i < end; i++) y[i] = 1;
}
