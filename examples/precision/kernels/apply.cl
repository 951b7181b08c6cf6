// y = W x, with the weights stored as STORED, and x, y and the sums as SUMMED. An item takes one row.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define PASTE(a, b) a##b
#define OF(what, precision) PASTE(what, precision)

// Storing halves needs no extension, and a bfloat16 is the upper half of a float.
#define TYPE_f64 double
#define TYPE_f32 float
#define TYPE_f16 half
#define TYPE_bf16 ushort
#define LOAD_f64 vload16
#define LOAD_f32 vload16
#define LOAD_f16 vload_half16
#define LOAD_bf16(i, from) as_float16(convert_uint16(vload16(i, from)) << 16)
#define WIDEN_f64 convert_double16
#define WIDEN_f32 convert_float16

typedef OF(TYPE_, SUMMED) real;
typedef OF(OF(TYPE_, SUMMED), 16) reals;

__kernel void apply(__global const OF(TYPE_, STORED) *weights, __global const real *x, __global real *y, int n) {
    const int row = get_global_id(0);
    if (row >= n) return;
    reals sums = 0;
    for (int i = 0; i < n / 16; i++) sums += OF(WIDEN_, SUMMED)(OF(LOAD_, STORED)(i, weights + (size_t)row * n)) * vload16(i, x);
    sums.lo += sums.hi;
    y[row] = dot(sums.s0123 + sums.s4567, 1);
}
