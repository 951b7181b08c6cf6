// y = a * x + y. A work-item updates TILE elements, BLOCK apart, so that neighbours stay adjacent.
__kernel void saxpy(float a, __global const float *x, __global float *y, ulong n) {
    size_t first = get_group_id(0) * (BLOCK * TILE) + get_local_id(0);
#pragma unroll
    for (int step = 0; step < TILE; step++) {
        size_t i = first + step * BLOCK;
        if (i < n) y[i] += a * x[i];
    }
}
