// Host code that overlaps its copies with its kernels, and so is tuned as a whole.
#include <chrono>

__global__ void square(float *values, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] *= values[i];
}

// Returns milliseconds, without the set-up.
float round_trip(float *values, int n) {
    float *on_device;
    cudaStream_t streams[STREAMS];
    if (cudaMalloc(&on_device, n * sizeof(float)) || cudaHostRegister(values, n * sizeof(float), 0)) return -1;
    for (cudaStream_t &stream : streams) cudaStreamCreate(&stream);

    const auto start = std::chrono::steady_clock::now();
    for (int part = 0, most = (n + STREAMS - 1) / STREAMS; part < STREAMS; part++) {
        const int first = part * most, count = min(most, n - first);
        cudaMemcpyAsync(on_device + first, values + first, count * sizeof(float), cudaMemcpyDefault, streams[part]);
        square<<<(count + 255) / 256, 256, 0, streams[part]>>>(on_device + first, count);
        cudaMemcpyAsync(values + first, on_device + first, count * sizeof(float), cudaMemcpyDefault, streams[part]);
    }
    const bool failed = cudaDeviceSynchronize();
    const std::chrono::duration<float, std::milli> spent = std::chrono::steady_clock::now() - start;

    for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
    cudaHostUnregister(values);
    cudaFree(on_device);
    return failed ? -1 : spent.count();
}
