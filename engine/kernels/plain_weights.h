/* Loops over a model's weights. As in plain.h, the compiler vectorises them. */
#include <math.h>

#include "engine/kernels/kernels.h"

/* Returns the greatest magnitude, as bits. It is taken before rounding, which could carry a NaN. */
INLINE int32_t restore_block(const float *restrict codes, size_t count, float scale,
                             float zero_point, char *restrict out, int32_t peak)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = bits_of((codes[i] - zero_point) * scale);
        int32_t magnitude = (int32_t)(bits & INT32_MAX);
        uint16_t rounded = (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
        peak = magnitude > peak ? magnitude : peak;
        memcpy(out + i * sizeof rounded, &rounded, sizeof rounded);
    }
    return peak;
}

static bool restore_bfloat16(const float *codes, size_t count, size_t size,
                             const struct grids *grids, void *out)
{
    enum { ROUNDS_TO_INFINITY = 0x7f7f8000 };
    int32_t peak = 0;
    for (size_t done = 0, block = 0; done < count; done += size, block++)
        peak =
            restore_block(codes + done, min_size(size, count - done), grids->scales[block],
                          grids->zero_points[block], (char *)out + done * sizeof(uint16_t), peak);
    return peak < ROUNDS_TO_INFINITY;
}

enum { TILE_VALUES = TRANSPOSE_TILE * TRANSPOSE_TILE };

/* Interleaves the front of a tile with its back. That rotates the bits of each index by one. */
INLINE void interleave(const void *restrict in, void *restrict out, size_t width)
{
    const char *front = in, *back = front + TILE_VALUES / 2 * width;
    for (size_t i = 0; i < TILE_VALUES / 2; i++) {
        memcpy((char *)out + 2 * i * width, front + i * width, width);
        memcpy((char *)out + (2 * i + 1) * width, back + i * width, width);
    }
}

/* An index has five bits for its row and five for its column, so five rotations swap them. */
INLINE void transpose_tile(const char *in, size_t in_row_bytes, size_t width, char *out,
                           size_t out_row_bytes)
{
    _Alignas(64) char a[TILE_VALUES * sizeof(float)], b[sizeof a];
    size_t row_bytes = TRANSPOSE_TILE * width;
    for (size_t row = 0; row < TRANSPOSE_TILE; row++) {
        /* The rows of the result lie far apart, so the CPU would not fetch them ahead. */
        __builtin_prefetch(out + row * out_row_bytes, 1);
        memcpy(a + row * row_bytes, in + row * in_row_bytes, row_bytes);
    }
    interleave(a, b, width);
    interleave(b, a, width);
    interleave(a, b, width);
    interleave(b, a, width);
    interleave(a, b, width);
    for (size_t row = 0; row < TRANSPOSE_TILE; row++)
        memcpy(out + row * out_row_bytes, b + row * row_bytes, row_bytes);
}

INLINE void transpose_matrix(const char *in, size_t rows, size_t columns, size_t width, char *out,
                             size_t out_row_bytes)
{
    size_t tiled_rows = rows - rows % TRANSPOSE_TILE,
           tiled_columns = columns - columns % TRANSPOSE_TILE;
    for (size_t column = 0; column < tiled_columns; column += TRANSPOSE_TILE)
        for (size_t row = 0; row < tiled_rows; row += TRANSPOSE_TILE)
            transpose_tile(in + (row * columns + column) * width, columns * width, width,
                           out + column * out_row_bytes + row * width, out_row_bytes);
    for (size_t row = 0; row < rows; row++)
        for (size_t column = row < tiled_rows ? tiled_columns : 0; column < columns; column++)
            memcpy(out + column * out_row_bytes + row * width,
                   in + (row * columns + column) * width, width);
}

static void transpose(const void *in, size_t rows, size_t columns, size_t width, void *out,
                      size_t out_row_bytes)
{
    if (width == sizeof(uint16_t))
        transpose_matrix(in, rows, columns, sizeof(uint16_t), out, out_row_bytes);
    else
        transpose_matrix(in, rows, columns, sizeof(float), out, out_row_bytes);
}

INLINE int32_t code_of(float t, enum code_rule rule, float bias, float highest)
{
    if (rule == ROUND_BY_BIAS)
        return (int32_t)lesser(greater(t + bias, 0), highest);
    if (rule == ROUND_TO_INT8) /* a full half would take 0.49999997 to 1 */
        return (int32_t)(t + copysignf(0.49999997f, t));
    int32_t index = 0;
    if (rule == ROUND_TO_FP4) {
        float size = fabsf(t);
        index = (size > 0.25f) + (size > 0.75f) + (size > 1.25f) + (size > 1.75f) + (size > 2.5f) +
                (size > 3.5f) + (size > 5);
        return index | (t < -0.25f) << 3;
    }
#pragma GCC unroll 15
    for (size_t i = 0; i < 15; i++)
        index += t > (float)(iq4_levels[i] + iq4_levels[i + 1]) / 2;
    return index;
}

INLINE void round_each_block(const float *restrict in, const struct block_rounding *rounding,
                             enum code_rule rule, size_t size, int32_t *restrict codes)
{
    float highest = rounding->highest;
    for (size_t block = 0; block < rounding->blocks; block++) {
        float offset = rounding->offsets[block], inverse = rounding->inverses[block],
              bias = rounding->biases[block];
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
        for (size_t i = block * size; i < (block + 1) * size; i++)
            codes[i] = code_of((in[i] - offset) * inverse, rule, bias, highest);
    }
}

static void round_blocks(const float *in, const struct block_rounding *rounding,
                         uint8_t *restrict out)
{
    _Alignas(64) int32_t codes[LANE_BLOCKS * 32];
    size_t count = rounding->blocks * rounding->size;
    assert(count <= sizeof codes / sizeof *codes);
    if (rounding->rule == ROUND_TO_IQ4)
        round_each_block(in, rounding, ROUND_TO_IQ4, 32, codes);
    else if (rounding->rule == ROUND_TO_FP4)
        round_each_block(in, rounding, ROUND_TO_FP4, 32, codes);
    else if (rounding->rule == ROUND_TO_INT8)
        round_each_block(in, rounding, ROUND_TO_INT8, 32, codes);
    else if (rounding->size == 32)
        round_each_block(in, rounding, ROUND_BY_BIAS, 32, codes);
    else
        round_each_block(in, rounding, ROUND_BY_BIAS, 16, codes);
    for (size_t i = 0; i < count; i++)
        out[i] = (uint8_t)codes[i];
}

INLINE struct squares add_up_squares(const float *in, const float *restored, const float *weights,
                                     bool is_weighted, size_t count)
{
    float signals[PARTIAL_SUMS] = {0}, errors[PARTIAL_SUMS] = {0};
    for (size_t done = 0; done < count; done += PARTIAL_SUMS) {
#pragma GCC unroll 1
        for (size_t i = 0; i < PARTIAL_SUMS; i++) {
            float x = in[done + i], error = x - restored[done + i];
            signals[i] += is_weighted ? x * x * weights[done + i] : x * x;
            errors[i] += is_weighted ? error * error * weights[done + i] : error * error;
        }
    }
    struct squares sums = {0};
    for (size_t i = 0; i < PARTIAL_SUMS; i++) {
        sums.signal += (double)signals[i];
        sums.error += (double)errors[i];
    }
    return sums;
}

static struct squares sum_squares(const float *in, const float *restored, const float *weights,
                                  size_t count)
{
    if (weights)
        return add_up_squares(in, restored, weights, true, count);
    return add_up_squares(in, restored, NULL, false, count);
}
