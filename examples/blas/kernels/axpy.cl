#include "../../portable/portable.h"

// BLOCK    items in a group
// IN_RUNS  whether an item takes neighbouring elements, as suits a CPU, or every BLOCK-th, as suits a GPU

// y += alpha x, with TILE elements for each item.
KERNEL(BLOCK, 1) axpy(int n, T alpha, INPUT x, OUTPUT y) {
    const int first = GROUP * (BLOCK * TILE) + ITEM_X * (IN_RUNS ? TILE : 1), stride = IN_RUNS ? 1 : BLOCK;
    if (first + (TILE - 1) * stride < n) {
        // All loads come before the first store, so that they overlap.
        T sums[TILE];
        UNROLL for (int i = 0; i < TILE; i++) sums[i] = y[first + i * stride] + alpha * x[first + i * stride];
        UNROLL for (int i = 0; i < TILE; i++) y[first + i * stride] = sums[i];
    } else {
        for (int i = first; i < n; i += stride) y[i] += alpha * x[i];
    }
}
