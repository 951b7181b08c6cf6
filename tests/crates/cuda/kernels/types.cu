#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "particle.h"

namespace demo {
template <typename Element> __device__ Element grown(Element value) { return value + value; }

template <> __device__ Particle grown(Particle particle) {
    particle.mass *= 2;
    particle.position[1] += particle.position[0];
    particle.kind += 1;
    return particle;
}

template <typename Element, int Block> __global__ void grow(Element *values, int n) {
    const int i = blockIdx.x * Block + threadIdx.x;
    if (i < n) values[i] = grown(values[i]);
}
}
