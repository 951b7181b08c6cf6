// What CUDA and OpenCL spell differently. Groups have two axes, and are numbered along one.
#ifdef __CUDACC__
#define KERNEL(x, y) extern "C" __global__ void __launch_bounds__((x) * (y))
#define GLOBAL
#define SHARED __shared__
#define RESTRICT __restrict__
#define ITEM_X ((int)threadIdx.x)
#define ITEM_Y ((int)threadIdx.y)
#define GROUP ((size_t)blockIdx.x)
#define SYNC() __syncthreads()
#else
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL(x, y) __kernel __attribute__((reqd_work_group_size(x, y, 1))) void
#define GLOBAL __global
#define SHARED __local
#define RESTRICT restrict
#define ITEM_X ((int)get_local_id(0))
#define ITEM_Y ((int)get_local_id(1))
#define GROUP get_group_id(0)
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#endif

#define UNROLL _Pragma("unroll")
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
// The element type T is a define of the site.
#define INPUT GLOBAL const T *RESTRICT
#define OUTPUT GLOBAL T *RESTRICT
