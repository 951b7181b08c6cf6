// A sum in two passes: every block leaves one partial sum, then one block adds those up.
// T and BLOCK are macros here, so the template parameters need other names.

// The sum of `value` over the block. Only thread 0's result is meaningful.
template <typename Value, int Threads>
__device__ Value block_sum(Value value) {
    static_assert(Threads % 32 == 0, "the shuffles need whole warps");
    __shared__ Value warps[Threads / 32];
    for (int offset = 16; offset > 0; offset /= 2)
        value += __shfl_down_sync(0xffffffff, value, offset);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0)
        for (int warp = 1; warp < Threads / 32; warp++) value += warps[warp];
    return value;
}

template <typename Value, int Threads>
__global__ void __launch_bounds__(Threads)
partial_sums(const Value *__restrict__ xs, unsigned long long n, Value *__restrict__ partials) {
    size_t stride = (size_t)gridDim.x * (Threads * UNROLL);
    Value sum = 0;
#pragma unroll 1
    for (size_t i = (size_t)blockIdx.x * (Threads * UNROLL) + threadIdx.x; i < n; i += stride) {
        // Loading before adding keeps UNROLL reads in flight.
        Value loaded[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) loaded[u] = i + u * Threads < n ? xs[i + u * Threads] : 0;
#pragma unroll
        for (int u = 0; u < UNROLL; u++) sum += loaded[u];
    }
    sum = block_sum<Value, Threads>(sum);
    if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

template <typename Value, int Threads>
__global__ void __launch_bounds__(Threads)
final_sum(const Value *__restrict__ partials, Value *__restrict__ total) {
    Value sum = 0;
    for (int i = threadIdx.x; i < GROUPS; i += Threads) sum += partials[i];
    sum = block_sum<Value, Threads>(sum);
    if (threadIdx.x == 0) *total = sum;
}
