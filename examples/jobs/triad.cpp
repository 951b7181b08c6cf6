#include <cstdio>
#include <vector>

#define SIZE 200000

int main() {
    std::vector<float> sums(SIZE), ones(SIZE, 1), twos(SIZE, 2);
    float *a = sums.data(), *b = ones.data(), *c = twos.data();
    int n = SIZE;
#pragma tuner start triad a(float*:SIZE) b(float*:SIZE) c(float*:SIZE) n(int:SIZE)
#pragma omp target teams distribute parallel for simd thread_limit(THREADS) simdlen(LANES) map(from: a[0:n]) map(to: b[0:n], c[0:n])
    for (int i = 0; i < n; i++) a[i] = b[i] + 3 * c[i];
#pragma tuner stop
    std::printf("%g\n", a[0]);
}
