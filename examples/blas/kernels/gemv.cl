#include "../../portable/portable.h"

// y = alpha op(A) x + beta y, where A is m by n and row-major. With beta = 0, y is not read.
//
// TRANSPOSED    whether op transposes
// LANES, LINES  a group's items along a row of A, and down a column
// TILE          elements of y for each item

// Items that share the sum for one output, and that have different outputs.
#define SHARERS (TRANSPOSED ? LINES : LANES)
#define OWNERS (TRANSPOSED ? LANES : LINES)

KERNEL(LANES, LINES) gemv(int m, int n, T alpha, INPUT a, INPUT x, T beta, OUTPUT y) {
    SHARED T partial[TILE][LINES * LANES];
    const int outputs = TRANSPOSED ? n : m, depth = TRANSPOSED ? m : n;
    const int sharer = TRANSPOSED ? ITEM_Y : ITEM_X, first = GROUP * (OWNERS * TILE) + (TRANSPOSED ? ITEM_X : ITEM_Y);
    const int item = ITEM_Y * LANES + ITEM_X;
    T sums[TILE];
    UNROLL for (int i = 0; i < TILE; i++) sums[i] = 0;
    for (int p = sharer; p < depth; p += SHARERS)
        UNROLL for (int i = 0; i < TILE; i++) {
            // Outputs past the edge repeat the last one, and are never stored.
            const int output = min(first + i * OWNERS, outputs - 1);
            sums[i] += a[TRANSPOSED ? (size_t)p * n + output : (size_t)output * n + p] * x[p];
        }
    UNROLL for (int i = 0; i < TILE; i++) partial[i][item] = sums[i];
    for (int reach = SHARERS / 2; reach > 0; reach /= 2) {
        SYNC();
        if (sharer < reach)
            UNROLL for (int i = 0; i < TILE; i++) partial[i][item] += partial[i][item + reach * (TRANSPOSED ? LANES : 1)];
    }
    UNROLL for (int i = 0; i < TILE; i++) {
        const int output = first + i * OWNERS;
        if (sharer == 0 && output < outputs) y[output] = alpha * partial[i][item] + (beta == 0 ? 0 : beta * y[output]);
    }
}
