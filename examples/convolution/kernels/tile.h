// The geometry that the OpenCL and CUDA kernels share.
//
// FILTER            the filter's side, an odd number
// BLOCK_X, BLOCK_Y  threads in a group
// TILE_X, TILE_Y    outputs per thread: columns BLOCK_X apart, so that accesses coalesce, and
//                   adjacent rows, so that they share most of their inputs
// STAGE             whether a group first copies its inputs to on-chip memory
#ifndef TILE_H
#define TILE_H

#define RADIUS (FILTER / 2)
#define GROUP_WIDTH (BLOCK_X * TILE_X)
#define GROUP_HEIGHT (BLOCK_Y * TILE_Y)

// The inputs of one group: its outputs and a border of RADIUS.
#define PATCH_WIDTH (GROUP_WIDTH + 2 * RADIUS)
#define PATCH_HEIGHT (GROUP_HEIGHT + 2 * RADIUS)

// These two read `width` and `height` from the kernel. The image is zero outside its edges.
#define INSIDE(x, y) ((unsigned)(x) < (unsigned)width && (unsigned)(y) < (unsigned)height)
#define PIXEL(image, x, y) (INSIDE(x, y) ? (image)[(y) * width + (x)] : 0.0f)

#endif
