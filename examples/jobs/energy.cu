// Each block adds up the weighted kinetic energy of its share of the particles.
struct Particle {
    float3 velocity;
    int species;
};

__constant__ float masses[8];

template <typename Sum, int Block> __global__ void energy(Sum *partial, const Particle *particles, int n) {
    extern __shared__ __align__(8) char room[];
    Sum *sums = reinterpret_cast<Sum *>(room), own = 0;
#pragma unroll loop_unroll_factor_tile
    for (int step = 0; step < TILE; step++) {
        const int i = (blockIdx.x * TILE + step) * Block + threadIdx.x;
        if (i >= n) break;
        const Particle particle = particles[i];
        const float3 v = particle.velocity;
        own += 0.5f * masses[particle.species] * (v.x * v.x + v.y * v.y + v.z * v.z);
    }
    sums[threadIdx.x] = own;
    for (int half = Block / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) partial[blockIdx.x] = sums[0];
}
