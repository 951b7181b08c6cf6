// c = a * b, on panels of b that stay in the cache.
void matmul(float *restrict c, const float *restrict a, const float *restrict b, int n) {
#pragma omp parallel for num_threads(THREADS)
    for (int top = 0; top < n; top += ROWS) {
        const int bottom = top + ROWS < n ? top + ROWS : n;
        for (int i = top * n; i < bottom * n; i++) c[i] = 0;
        for (int start = 0; start < n; start += PANEL)
            for (int row = top; row < bottom; row++)
                for (int k = start; k < start + PANEL && k < n; k++)
                    for (int column = 0; column < n; column++) c[row * n + column] += a[row * n + k] * b[k * n + column];
    }
}
