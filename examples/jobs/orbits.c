// Takes each x 200 steps along the logistic map, TOGETHER of them at a time. n is a multiple of that.
void orbits(float *x, int n) {
#pragma omp parallel for num_threads(THREADS)
    for (int first = 0; first < n; first += TOGETHER)
        for (int step = 0; step < 200; step++)
            for (int i = first; i < first + TOGETHER; i++) x[i] = 2.8f * x[i] * (1 - x[i]);
}
