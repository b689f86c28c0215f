/*
 * llm-compressor computes a scale in the weights' own type, so each step here is rounded to that.
 * These have no branch on a value, so that a loop over them vectorises.
 */
#pragma once

#include "engine/kernels/grid.h"

/* Rounds a magnitude to a format with fewer bits. Adding a large power of two has the CPU do it. */
INLINE float round_magnitude(float size, int mantissa_bits, float least_normal)
{
    float large = float_of(bits_of(greater(size, least_normal)) & 0x7f800000) *
                  (float)(1 << (23 - mantissa_bits));
    return size + large - large;
}

/* The nearest value of float32, float16 or bfloat16, with ties to even. */
INLINE float round_to(enum dtype type, float x)
{
    if (type == DTYPE_BFLOAT16)
        return float_of((bits_of(x) + 0x7fff + (bits_of(x) >> 16 & 1)) & 0xffff0000);
    if (type != DTYPE_FLOAT16)
        return x;
    float size = round_magnitude(lesser(fabsf(x), 0x1p16f), 10, 0x1p-14f);
    return copysignf(pick(size > 65504, INFINITY, size), x);
}

/* Of a finite value that float16 holds exactly. */
INLINE uint16_t float16_bits(float value)
{
    return (uint16_t)(minifloat_bits(fabsf(value), 10, -14) | bits_of(value) >> 31 << 15);
}

/* Only a scale of exactly 0 is replaced, by the type's epsilon. */
INLINE float nonzero_scale(enum dtype type, float scale)
{
    static const float epsilons[DTYPE_COUNT] = {
        [DTYPE_BFLOAT16] = 0x1p-7f, [DTYPE_FLOAT16] = 0x1p-10f, [DTYPE_FLOAT32] = 0x1p-23f};
    return pick(scale == 0, epsilons[type], scale);
}

INLINE float peak_of(struct ranges ranges, size_t block)
{
    return fabsf(greater(-ranges.mins[block], ranges.maxes[block]));
}

/* Calls loop(type, ...) with the type as a constant, so that each type has a loop of its own. */
#define FOR_INPUT_TYPE(type, loop, ...)        \
    do {                                       \
        if ((type) == DTYPE_BFLOAT16)          \
            loop(DTYPE_BFLOAT16, __VA_ARGS__); \
        else if ((type) == DTYPE_FLOAT16)      \
            loop(DTYPE_FLOAT16, __VA_ARGS__);  \
        else                                   \
            loop(DTYPE_FLOAT32, __VA_ARGS__);  \
    } while (0)
