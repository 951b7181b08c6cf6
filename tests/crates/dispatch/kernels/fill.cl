__kernel void fill(__global T *y, int n) {
    for (int i = get_global_id(0) * TILE, end = min(i + TILE, n); i < end; i++) y[i] = 1;
}
