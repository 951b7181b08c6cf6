#include "tile.h"

extern "C" __global__ void __launch_bounds__(BLOCK_X * BLOCK_Y)
convolve(const float *__restrict__ image, const float *__restrict__ weights,
         float *__restrict__ output, int width, int height) {
    int left = blockIdx.x * GROUP_WIDTH, top = blockIdx.y * GROUP_HEIGHT;
    int x = threadIdx.x, y = threadIdx.y * TILE_Y;

#if STAGE
    __shared__ float patch[PATCH_HEIGHT][PATCH_WIDTH];
    for (int i = threadIdx.y * BLOCK_X + x; i < PATCH_HEIGHT * PATCH_WIDTH; i += BLOCK_X * BLOCK_Y) {
        int row = i / PATCH_WIDTH, column = i % PATCH_WIDTH;
        patch[row][column] = PIXEL(image, left + column - RADIUS, top + row - RADIUS);
    }
    __syncthreads();
#define INPUT(column, row) patch[row][column]
#else
#define INPUT(column, row) PIXEL(image, left + (column) - RADIUS, top + (row) - RADIUS)
#endif

    float sum[TILE_Y][TILE_X] = {};
#pragma unroll 1
    for (int dx = 0; dx < FILTER; dx++)
#pragma unroll
        for (int j = 0; j < TILE_X; j++) {
            float strip[TILE_Y + FILTER - 1];
#pragma unroll
            for (int i = 0; i < TILE_Y + FILTER - 1; i++)
                strip[i] = INPUT(x + j * BLOCK_X + dx, y + i);
#pragma unroll
            for (int dy = 0; dy < FILTER; dy++)
#pragma unroll
                for (int i = 0; i < TILE_Y; i++)
                    sum[i][j] += weights[dy * FILTER + dx] * strip[i + dy];
        }

#pragma unroll
    for (int i = 0; i < TILE_Y; i++)
#pragma unroll
        for (int j = 0; j < TILE_X; j++) {
            int row = top + y + i, column = left + x + j * BLOCK_X;
            if (INSIDE(column, row)) output[row * width + column] = sum[i][j];
        }
}
