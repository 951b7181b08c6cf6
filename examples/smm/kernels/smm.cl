#include "../../portable/portable.h"

// C[i] += A[i] B[i] for each of `count` products of row-major matrices, M by K and K by N. BLOCK is the items in a group.
#define DIRECT 1
#define THREAD 2
#define STAGED 3
#define PANELS 4
#define VECTORS 5
#define IN_TURN 16

KERNEL(ALGORITHM == VECTORS ? 1 : BLOCK, 1) smm(int count, INPUT a, INPUT b, OUTPUT c) {
#if ALGORITHM == DIRECT
    // An item computes STRIP rows of one column, straight from global memory. Any shape will do.
    const size_t item = GROUP * BLOCK + ITEM_X, product = item / (CEIL_DIV(M, STRIP) * N);
    const int top = item / N % CEIL_DIV(M, STRIP) * STRIP, column = item % N;
    if (product >= count) return;
    a += product * M * K, b += product * K * N, c += product * M * N;
    T sums[STRIP];
    UNROLL for (int i = 0; i < STRIP; i++) sums[i] = 0;
    for (int p = 0; p < K; p++)
        UNROLL for (int i = 0; i < STRIP; i++) sums[i] += a[min(top + i, M - 1) * K + p] * b[p * N + column];
    UNROLL for (int i = 0; i < STRIP; i++)
        if (top + i < M) c[(top + i) * N + column] += sums[i];

#elif ALGORITHM == THREAD
    // An item computes a whole product in registers, so C must be tiny.
    const size_t product = GROUP * BLOCK + ITEM_X;
    if (product >= count) return;
    a += product * M * K, b += product * K * N, c += product * M * N;
    T sums[M * N];
    UNROLL for (int i = 0; i < M * N; i++) sums[i] = c[i];
    for (int p = 0; p < K; p++)
        UNROLL for (int i = 0; i < M * N; i++) sums[i] += a[i / N * K + p] * b[p * N + i % N];
    UNROLL for (int i = 0; i < M * N; i++) c[i] = sums[i];

#elif ALGORITHM == VECTORS
    // For a CPU, in OpenCL. A group is one item, which computes IN_TURN products, TILE_M rows of TILE_N vectors at a time.
    // A vector that would overhang its row is moved back, and adds only the lanes that are new.
#define PASTE(name, lanes) name##lanes
#define WIDE(name, lanes) PASTE(name, lanes)
#define LOAD(from) WIDE(vload, LANES)(0, from)
#define AT(j) min(left + (j) * LANES, N - LANES)
    const T lanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const size_t first = GROUP * IN_TURN, end = min(first + IN_TURN, (size_t)count);
    a += first * M * K, b += first * K * N, c += first * M * N;
    for (size_t product = first; product < end; product++, a += M * K, b += K * N, c += M * N)
        for (int top = 0; top < M; top += TILE_M)
            for (int left = 0; left < N; left += TILE_N * LANES) {
                WIDE(T, LANES) sums[TILE_M][TILE_N];
                UNROLL for (int i = 0; i < TILE_M; i++)
                    UNROLL for (int j = 0; j < TILE_N; j++) sums[i][j] = 0;
                for (int p = 0; p < K; p++)
                    UNROLL for (int i = 0; i < TILE_M; i++)
                        UNROLL for (int j = 0; j < TILE_N; j++)
                            sums[i][j] += a[min(top + i, M - 1) * K + p] * LOAD(b + p * N + AT(j));
                UNROLL for (int i = 0; i < TILE_M; i++)
                    UNROLL for (int j = 0; j < TILE_N; j++)
                        if (top + i < M && left + j * LANES < N) {
                            GLOBAL T *to = c + (top + i) * N + AT(j);
                            const T done = left + j * LANES - AT(j);
                            WIDE(vstore, LANES)(LOAD(lanes) < done ? LOAD(to) : LOAD(to) + sums[i][j], 0, to);
                        }
            }

#else
    // An item computes TILE_M by TILE_N elements from shared memory. STAGED puts all of A and B there, for as many
    // products as a group has items for. PANELS takes one product, and PANEL steps of K at a time.
#define DOWN CEIL_DIV(M, TILE_M)
#define ACROSS CEIL_DIV(N, TILE_N)
#define TOGETHER (ALGORITHM == STAGED ? BLOCK / (DOWN * ACROSS) : 1)
#define DEPTH (ALGORITHM == STAGED ? K : PANEL)
    SHARED T from_a[TOGETHER * M * DEPTH], from_b[TOGETHER * DEPTH * N];
    const size_t first = GROUP * TOGETHER;
    const int present = min(TOGETHER, (int)(count - first)), own = ITEM_X / (DOWN * ACROSS);
    const int y = ITEM_X / ACROSS % DOWN, x = ITEM_X % ACROSS;
    a += first * M * K, b += first * K * N, c += (first + own) * M * N;
    T sums[TILE_M][TILE_N];
    UNROLL for (int i = 0; i < TILE_M; i++)
        UNROLL for (int j = 0; j < TILE_N; j++) sums[i][j] = 0;
    for (int start = 0; start < K; start += DEPTH) {
        for (int i = ITEM_X; i < present * M * DEPTH; i += BLOCK)
            from_a[i] = start + i % DEPTH < K ? a[i / DEPTH * K + start + i % DEPTH] : 0;
        for (int i = ITEM_X; i < present * DEPTH * N; i += BLOCK)
            from_b[i] = start + i / N % DEPTH < K ? b[start * N + i] : 0;
        SYNC();
        if (own < present)
            for (int p = 0; p < DEPTH; p++)
                UNROLL for (int i = 0; i < TILE_M; i++)
                    UNROLL for (int j = 0; j < TILE_N; j++)
                        sums[i][j] += from_a[(own * M + min(y + i * DOWN, M - 1)) * DEPTH + p] *
                                      from_b[(own * DEPTH + p) * N + min(x + j * ACROSS, N - 1)];
        SYNC();
    }
    UNROLL for (int i = 0; i < TILE_M; i++)
        UNROLL for (int j = 0; j < TILE_N; j++)
            if (own < present && y + i * DOWN < M && x + j * ACROSS < N) c[(y + i * DOWN) * N + x + j * ACROSS] += sums[i][j];
#endif
}
