// A sum of T in two passes: every group leaves one partial sum, then one group adds those up.

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
typedef JOIN(T, 16) Sixteen;

// Writes the sum of `value` over the group to `result`. BLOCK is a power of two.
static inline void group_sum(T value, __local T *scratch, __global T *result) {
    int item = get_local_id(0);
    scratch[item] = value;
    for (int active = BLOCK / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < active) scratch[item] += scratch[item + active];
    }
    if (item == 0) *result = scratch[0];
}

// A work-item adds runs of RUN adjacent elements: short runs coalesce on a GPU, and long ones
// vectorise on a CPU.
__kernel __attribute__((reqd_work_group_size(BLOCK, 1, 1)))
void partial_sums(__global const T *restrict xs, ulong n, __global T *restrict partials) {
    __local T scratch[BLOCK];
    T sum = 0;
    for (ulong start = get_global_id(0) * RUN; start < n; start += (ulong)GROUPS * BLOCK * RUN) {
        if (RUN % 16 == 0 && start + RUN <= n) {
            Sixteen lanes = 0;
            for (int i = 0; i < RUN / 16; i++) lanes += vload16(i, xs + start);
            lanes.lo += lanes.hi;
            lanes.s0123 += lanes.s4567;
            sum += lanes.s0 + lanes.s1 + lanes.s2 + lanes.s3;
        } else {
            for (int i = 0; i < RUN && start + i < n; i++) sum += xs[start + i];
        }
    }
    group_sum(sum, scratch, partials + get_group_id(0));
}

__kernel __attribute__((reqd_work_group_size(BLOCK, 1, 1)))
void final_sum(__global const T *restrict partials, __global T *restrict total) {
    __local T scratch[BLOCK];
    T sum = 0;
    for (int i = get_local_id(0); i < GROUPS; i += BLOCK) sum += partials[i];
    group_sum(sum, scratch, total);
}
