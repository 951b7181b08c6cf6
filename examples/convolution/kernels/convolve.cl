#include "tile.h"

__kernel __attribute__((reqd_work_group_size(BLOCK_X, BLOCK_Y, 1)))
void convolve(__global const float *restrict image, __constant float *restrict weights,
              __global float *restrict output, int width, int height) {
    int left = get_group_id(0) * GROUP_WIDTH, top = get_group_id(1) * GROUP_HEIGHT;
    int x = get_local_id(0), y = get_local_id(1) * TILE_Y;

#if STAGE
    __local float patch[PATCH_HEIGHT][PATCH_WIDTH];
    int item = get_local_id(1) * BLOCK_X + x;
    for (int i = item; i < PATCH_HEIGHT * PATCH_WIDTH; i += BLOCK_X * BLOCK_Y) {
        int row = i / PATCH_WIDTH, column = i % PATCH_WIDTH;
        patch[row][column] = PIXEL(image, left + column - RADIUS, top + row - RADIUS);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#define INPUT(column, row) patch[row][column]
#else
#define INPUT(column, row) PIXEL(image, left + (column) - RADIUS, top + (row) - RADIUS)
#endif

    float sum[TILE_Y][TILE_X] = {{0.0f}};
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
