#include "../../portable/portable.h"

// B += alpha A, for m by n blocks of row-major matrices whose rows are `stride_a` and `stride_b` apart.
//
// BLOCK_X, BLOCK_Y  items in a group
// TILE_X, TILE_Y    columns and rows for each item
KERNEL(BLOCK_X, BLOCK_Y) matrix_axpy(int m, int n, T alpha, INPUT a, int stride_a, OUTPUT b, int stride_b) {
    const int across = CEIL_DIV(n, BLOCK_X * TILE_X);
    const int top = GROUP / across * (BLOCK_Y * TILE_Y) + ITEM_Y, left = GROUP % across * (BLOCK_X * TILE_X) + ITEM_X;
    UNROLL for (int i = 0; i < TILE_Y; i++)
        UNROLL for (int j = 0; j < TILE_X; j++) {
            const int row = top + i * BLOCK_Y, column = left + j * BLOCK_X;
            if (row < m && column < n) b[(size_t)row * stride_b + column] += alpha * a[(size_t)row * stride_a + column];
        }
}
