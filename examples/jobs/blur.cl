// A horizontal blur. Each group stages its stretch of a row, with the halo, in local memory.
#define RADIUS (TAPS / 2)

__kernel void blur(__global float *out, __global const float *in, __constant float *weights, __local float *stage, int width) {
    const int first = get_group_id(0) * BLOCK * TILE, row = get_global_id(1) * width;
    for (int i = get_local_id(0); i < BLOCK * TILE + TAPS - 1; i += BLOCK)
        stage[i] = in[row + clamp(first + i - RADIUS, 0, width - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < BLOCK * TILE && first + i < width; i += BLOCK) {
        float sum = 0;
#pragma unroll loop_unroll_factor_taps
        for (int tap = 0; tap < TAPS; tap++) sum += weights[tap] * stage[i + tap];
        out[row + first + i] = sum;
    }
}

__kernel void plainly(__global float *out, __global const float *in, __constant float *weights, __local float *unused, int width) {
    const int x = get_global_id(0), row = get_global_id(1) * width;
    float sum = 0;
    for (int tap = 0; tap < TAPS; tap++) sum += weights[tap] * in[row + clamp(x + tap - RADIUS, 0, width - 1)];
    out[row + x] = sum;
}
