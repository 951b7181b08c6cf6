#include "../../portable/portable.h"

// BLOCK    items in a group
// IN_RUNS  whether an item takes neighbouring elements, as suits a CPU, or every BLOCK-th, as suits a GPU

// Each of `groups` groups leaves the sum of its products, or of its x alone, in `sums`.
KERNEL(BLOCK, 1) dot_product(int n, int groups, int multiplies, INPUT x, INPUT y, OUTPUT sums) {
    SHARED T partial[BLOCK];
    const int items = groups * BLOCK, item = GROUP * BLOCK + ITEM_X, run = CEIL_DIV(n, items);
    const int first = IN_RUNS ? item * run : item, end = IN_RUNS ? min(n, first + run) : n, stride = IN_RUNS ? 1 : items;
    T sum = 0;
    if (multiplies)
        for (int i = first; i < end; i += stride) sum += x[i] * y[i];
    else
        for (int i = first; i < end; i += stride) sum += x[i];
    partial[ITEM_X] = sum;
    for (int reach = BLOCK / 2; reach > 0; reach /= 2) {
        SYNC();
        if (ITEM_X < reach) partial[ITEM_X] += partial[ITEM_X + reach];
    }
    if (ITEM_X == 0) sums[GROUP] = partial[0];
}
