// C = A * B in row-major f32, where A is m by k and B is k by n.
//
// BLOCK_X, BLOCK_Y  work-items in a group
// TILE_M, TILE_N    rows, and vectors along each row, that a work-item keeps in registers
// VECTOR            floats in a vector
// STAGE             whether panels of A and B go through local memory
// TILE_K            columns of A, and rows of B, in one panel

#define ITEMS (BLOCK_X * BLOCK_Y)
#define ROWS (BLOCK_Y * TILE_M)
#define ACROSS (BLOCK_X * TILE_N)

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#if VECTOR == 1
typedef float Vector;
#define LOAD(from) (*(from))
#define STORE(value, to) (*(to) = (value))
#else
typedef JOIN(float, VECTOR) Vector;
#define LOAD(from) JOIN(vload, VECTOR)(0, from)
#define STORE(value, to) JOIN(vstore, VECTOR)(value, 0, to)
#endif

// The vector at `column` of a row. Lanes past the edge repeat the last column, and are never stored.
static inline Vector load_clamped(__global const float *line, int column, int n) {
    if (VECTOR > 1 && column + VECTOR <= n) return LOAD(line + column);
    float lanes[VECTOR];
    for (int l = 0; l < VECTOR; l++) lanes[l] = line[min(column + l, n - 1)];
    return LOAD(lanes);
}

static inline void store_clipped(Vector value, __global float *line, int column, int n) {
    if (column + VECTOR <= n) {
        STORE(value, line + column);
    } else {
        float lanes[VECTOR];
        STORE(value, lanes);
        for (int l = 0; column + l < n; l++) line[column + l] = lanes[l];
    }
}

__kernel __attribute__((reqd_work_group_size(BLOCK_X, BLOCK_Y, 1)))
void gemm(__global const float *restrict a, __global const float *restrict b,
          __global float *restrict c, int m, int n, int k) {
    int x = get_local_id(0), y = get_local_id(1);
    int top = get_group_id(1) * ROWS, left = get_group_id(0) * (ACROSS * VECTOR);
    Vector sum[TILE_M][TILE_N];
#pragma unroll
    for (int i = 0; i < TILE_M; i++)
#pragma unroll
        for (int j = 0; j < TILE_N; j++) sum[i][j] = 0.0f;

#if STAGE
    __local float panel_a[ROWS][TILE_K];
    __local Vector panel_b[TILE_K][ACROSS];
    for (int start = 0; start < k; start += TILE_K) {
        for (int index = y * BLOCK_X + x; index < ROWS * TILE_K; index += ITEMS) {
            int row = index / TILE_K, p = index % TILE_K;
            __global const float *line = a + (size_t)min(top + row, m - 1) * k;
            panel_a[row][p] = start + p < k ? line[start + p] : 0.0f;
        }
        for (int index = y * BLOCK_X + x; index < TILE_K * ACROSS; index += ITEMS) {
            int p = index / ACROSS, j = index % ACROSS;
            panel_b[p][j] = start + p < k
                ? load_clamped(b + (size_t)(start + p) * n, left + j * VECTOR, n)
                : (Vector)0.0f;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int p = 0; p < TILE_K; p++)
#pragma unroll
            for (int j = 0; j < TILE_N; j++)
#pragma unroll
                for (int i = 0; i < TILE_M; i++)
                    sum[i][j] += panel_a[y * TILE_M + i][p] * panel_b[p][j * BLOCK_X + x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#else
    for (int p = 0; p < k; p++)
#pragma unroll
        for (int j = 0; j < TILE_N; j++) {
            Vector from_b = load_clamped(b + (size_t)p * n, left + (j * BLOCK_X + x) * VECTOR, n);
#pragma unroll
            for (int i = 0; i < TILE_M; i++)
                sum[i][j] += a[(size_t)min(top + y * TILE_M + i, m - 1) * k + p] * from_b;
        }
#endif

#pragma unroll
    for (int i = 0; i < TILE_M; i++) {
        int row = top + y * TILE_M + i;
#pragma unroll
        for (int j = 0; j < TILE_N; j++)
            if (row < m)
                store_clipped(sum[i][j], c + (size_t)row * n, left + (j * BLOCK_X + x) * VECTOR, n);
    }
}
