// For the example of `KernelHandle`.
__kernel void fill(__global float *out) { out[get_group_id(0) * BLOCK + get_local_id(0)] = 1; }
