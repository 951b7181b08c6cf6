#include "../../portable/portable.h"

// C = alpha op(A) op(B) + beta C in row-major order, where op(A) is m by k and op(B) is k by n. With beta = 0, C is not read.
//
// TRANSPOSED_A, TRANSPOSED_B  whether each op transposes
// BLOCK_X, BLOCK_Y            items that cover a group's part of C
// TILE_M, TILE_N              rows and columns that an item keeps in registers
// SPLIT                       sets of such items, which share out k: it keeps a device busy with a small C
// TILE_K                      steps along k that a set takes from one panel in shared memory

#define ITEMS (BLOCK_X * BLOCK_Y * SPLIT)
#define ROWS (BLOCK_Y * TILE_M)
#define COLUMNS (BLOCK_X * TILE_N)
#define DEPTH (TILE_K * SPLIT)
// An odd length keeps a column of a panel in different banks.
#define PANEL_A(p, row) room[(p) * (ROWS + 1) + (row)]
#define PANEL_B(p, column) room[DEPTH * (ROWS + 1) + (p) * (COLUMNS + 1) + (column)]
#define PANELS (DEPTH * (ROWS + COLUMNS + 2))
#define PARTS (SPLIT > 1 ? SPLIT * ROWS * COLUMNS : 0)

// Neighbouring items read neighbouring elements, whichever way the matrix lies.
#define LOAD(PANEL, WIDTH, matrix, is_along_k, origin, size)                                       \
    for (int index = item; index < DEPTH * WIDTH; index += ITEMS) {                                \
        const int p = is_along_k ? index % DEPTH : index / WIDTH, i = is_along_k ? index / DEPTH : index % WIDTH; \
        const size_t at = is_along_k ? (size_t)(origin + i) * k + start + p : (size_t)(start + p) * size + origin + i; \
        PANEL(p, i) = origin + i < size && start + p < k ? matrix[at] : 0;                         \
    }

#define STORE(sum, row, column)                                   \
    if (row < m && column < n) {                                  \
        const size_t at = (size_t)(row) * n + column;             \
        c[at] = alpha * sum + (beta == 0 ? 0 : beta * c[at]);     \
    }

KERNEL(BLOCK_X, BLOCK_Y * SPLIT) gemm(int m, int n, int k, T alpha, INPUT a, INPUT b, T beta, OUTPUT c) {
    SHARED T room[PANELS > PARTS ? PANELS : PARTS];
    const int x = ITEM_X, y = ITEM_Y % BLOCK_Y, set = ITEM_Y / BLOCK_Y, item = ITEM_Y * BLOCK_X + x;
    const int across = CEIL_DIV(n, COLUMNS), top = (int)GROUP / across * ROWS, left = (int)GROUP % across * COLUMNS;
    T sums[TILE_M][TILE_N];
    UNROLL for (int i = 0; i < TILE_M; i++)
        UNROLL for (int j = 0; j < TILE_N; j++) sums[i][j] = 0;

    for (int start = 0; start < k; start += DEPTH) {
        LOAD(PANEL_A, ROWS, a, !TRANSPOSED_A, top, m)
        LOAD(PANEL_B, COLUMNS, b, TRANSPOSED_B, left, n)
        SYNC();
        for (int step = 0; step < TILE_K; step++) {
            const int p = set * TILE_K + step;
            UNROLL for (int i = 0; i < TILE_M; i++)
                UNROLL for (int j = 0; j < TILE_N; j++) sums[i][j] += PANEL_A(p, i * BLOCK_Y + y) * PANEL_B(p, j * BLOCK_X + x);
        }
        SYNC();
    }

    UNROLL for (int i = 0; i < TILE_M; i++)
        UNROLL for (int j = 0; j < TILE_N; j++) {
            const int row = i * BLOCK_Y + y, column = j * BLOCK_X + x;
#if SPLIT == 1
            STORE(sums[i][j], top + row, left + column)
#else
            room[(set * ROWS + row) * COLUMNS + column] = sums[i][j];
#endif
        }
#if SPLIT > 1
    SYNC();
    for (int index = item; index < ROWS * COLUMNS; index += ITEMS) {
        T sum = 0;
        for (int part = 0; part < SPLIT; part++) sum += room[part * ROWS * COLUMNS + index];
        STORE(sum, top + index / COLUMNS, left + index % COLUMNS)
    }
#endif
}
