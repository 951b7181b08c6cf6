// C = A * B in row-major f32, where A is m by k and B is k by n.
//
// BLOCK_X, BLOCK_Y  threads in a block
// TILE_M, TILE_N    rows and columns of C that a thread keeps in registers
// STAGES            shared-memory buffers: none, one, or two that alternate
// TILE_K            columns of A, and rows of B, in one buffer
// VECTOR            floats moved by one load or store
// MIN_BLOCKS        blocks that must fit on a multiprocessor, which caps the registers

constexpr int THREADS = BLOCK_X * BLOCK_Y;
constexpr int ROWS = BLOCK_Y * TILE_M;
constexpr int COLUMNS = BLOCK_X * TILE_N;

struct alignas(4 * VECTOR) Vector {
    float lane[VECTOR];
};

// A thread's outputs come in runs of VECTOR, interleaved with its neighbours' runs, so that global
// accesses coalesce and shared ones hit different banks.
__device__ __forceinline__ int tile_row(int i) {
    return (i / VECTOR * BLOCK_Y + threadIdx.y) * VECTOR + i % VECTOR;
}

__device__ __forceinline__ int tile_column(int j) {
    return (j / VECTOR * BLOCK_X + threadIdx.x) * VECTOR + j % VECTOR;
}

__device__ __forceinline__ void add_outer_product(float (&sum)[TILE_M][TILE_N],
                                                  const Vector (&a)[TILE_M / VECTOR],
                                                  const Vector (&b)[TILE_N / VECTOR]) {
#pragma unroll
    for (int i = 0; i < TILE_M; i++)
#pragma unroll
        for (int j = 0; j < TILE_N; j++)
            sum[i][j] += a[i / VECTOR].lane[i % VECTOR] * b[j / VECTOR].lane[j % VECTOR];
}

#if STAGES == 0

static_assert(VECTOR == 1, "only the staged kernel loads vectors");
#define BOUNDS __launch_bounds__(THREADS)

__device__ __forceinline__ void multiply(float (&sum)[TILE_M][TILE_N], const float *a,
                                         const float *b, int m, int n, int k, int top, int left) {
    for (int p = 0; p < k; p++) {
        Vector from_a[TILE_M], from_b[TILE_N];
        // Outputs past an edge repeat the last row or column, and are never stored.
#pragma unroll
        for (int i = 0; i < TILE_M; i++)
            from_a[i] = {a[(size_t)min(top + tile_row(i), m - 1) * k + p]};
#pragma unroll
        for (int j = 0; j < TILE_N; j++)
            from_b[j] = {b[(size_t)p * n + min(left + tile_column(j), n - 1)]};
        add_outer_product(sum, from_a, from_b);
    }
}

#else

#define BOUNDS __launch_bounds__(THREADS, MIN_BLOCKS)

// `shared_bytes` in src/cuda.rs must match this layout.
struct Stage {
    float a[TILE_K][ROWS + 4];  // Transposed; the padding spreads a column over the banks.
    float b[TILE_K][COLUMNS];
};

// One thread's share of a Height by Width panel, on its way from global to shared memory.
template <int Height, int Width>
struct Panel {
    static constexpr int ACROSS = Width / VECTOR;
    static constexpr int TOTAL = Height * ACROSS;
    static constexpr int SHARE = (TOTAL + THREADS - 1) / THREADS;
    Vector held[SHARE];

    template <typename Visit>
    __device__ __forceinline__ void each(Visit visit) {
        // The modulo only tells the compiler the range, which lets it fold the offsets below.
        unsigned thread = (threadIdx.y * BLOCK_X + threadIdx.x) % THREADS;
#pragma unroll
        for (int step = 0; step < SHARE; step++) {
            unsigned index = step * THREADS + thread;
            if (TOTAL % THREADS == 0 || index < TOTAL)
                visit(held[step], index / ACROSS, index % ACROSS * VECTOR);
        }
    }

    // Reads the panel whose corner is at (top, left). Anything past an edge is zero.
    __device__ __forceinline__ void fetch(const float *matrix, int height, int width, int top,
                                          int left) {
        const float *corner = matrix + (size_t)top * width + left;
        if (top + Height <= height && left + Width <= width && width % VECTOR == 0) {
            each([&](Vector &v, int row, int column) {
                v = *(const Vector *)(corner + row * width + column);
            });
        } else {
            each([&](Vector &v, int row, int column) {
#pragma unroll
                for (int l = 0; l < VECTOR; l++) {
                    bool inside = top + row < height && left + column + l < width;
                    v.lane[l] = inside ? corner[row * width + column + l] : 0.0f;
                }
            });
        }
    }
};

extern __shared__ __align__(16) Stage stages[];

__device__ __forceinline__ void multiply(float (&sum)[TILE_M][TILE_N], const float *a,
                                         const float *b, int m, int n, int k, int top, int left) {
    Panel<ROWS, TILE_K> next_a;
    Panel<TILE_K, COLUMNS> next_b;
    next_a.fetch(a, m, k, top, 0);
    next_b.fetch(b, k, n, 0, left);

    for (unsigned step = 0; step * TILE_K < k; step++) {
        Stage &stage = stages[step % STAGES];
        next_a.each([&](Vector &v, int row, int column) {
#pragma unroll
            for (int l = 0; l < VECTOR; l++) stage.a[column + l][row] = v.lane[l];
        });
        next_b.each([&](Vector &v, int row, int column) { *(Vector *)&stage.b[row][column] = v; });
        __syncthreads();

        // The next panels travel to registers while this pair is multiplied.
        int ahead = (step + 1) * TILE_K;
        if (ahead < k) {
            next_a.fetch(a, m, k, top, ahead);
            next_b.fetch(b, k, n, ahead, left);
        }

#pragma unroll 8
        for (int p = 0; p < TILE_K; p++) {
            Vector from_a[TILE_M / VECTOR], from_b[TILE_N / VECTOR];
#pragma unroll
            for (int i = 0; i < TILE_M; i += VECTOR)
                from_a[i / VECTOR] = *(const Vector *)&stage.a[p][tile_row(i)];
#pragma unroll
            for (int j = 0; j < TILE_N; j += VECTOR)
                from_b[j / VECTOR] = *(const Vector *)&stage.b[p][tile_column(j)];
            add_outer_product(sum, from_a, from_b);
        }

        // With two buffers, the next step's barrier comes before this one is overwritten.
        if (STAGES == 1) __syncthreads();
    }
}

#endif

extern "C" __global__ void BOUNDS gemm(const float *__restrict__ a, const float *__restrict__ b,
                                       float *__restrict__ c, int m, int n, int k) {
    int top = blockIdx.y * ROWS, left = blockIdx.x * COLUMNS;
    float sum[TILE_M][TILE_N] = {};
    multiply(sum, a, b, m, n, k, top, left);

#pragma unroll
    for (int i = 0; i < TILE_M; i++) {
        int row = top + tile_row(i);
        if (row >= m) break;
        float *line = c + (size_t)row * n;
#pragma unroll
        for (int j = 0; j < TILE_N; j += VECTOR) {
            int column = left + tile_column(j);
            Vector v;
#pragma unroll
            for (int l = 0; l < VECTOR; l++) v.lane[l] = sum[i][j + l];
            if (n % VECTOR == 0) {
                if (column < n) *(Vector *)(line + column) = v;
            } else {
#pragma unroll
                for (int l = 0; l < VECTOR; l++)
                    if (column + l < n) line[column + l] = v.lane[l];
            }
        }
    }
}
