template <typename T, int Tile> __global__ void relu(T *values, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x * Tile + threadIdx.x;
#pragma unroll
    for (int step = 0; step < Tile; step++, i += blockDim.x)
        if (i < n) values[i] = max(values[i], T(0));
}
