/*
 * llm-compressor's rules from a range to a scale. It computes in the weights' own type, so every
 * step is rounded to that. They have no branch on a value, so that a loop over them vectorises.
 */
#pragma once

#include "engine/kernels/grid.h"

enum weight_rule { WEIGHTS_SYMMETRIC, WEIGHTS_ASYMMETRIC, WEIGHTS_NVFP4, WEIGHTS_MXFP4 };

struct weight_scaling {
    enum weight_rule rule;
    enum dtype precision; /* float32, float16 or bfloat16 */
    float reach;          /* what a peak is divided by: 7.5, 127.5, 448 or 6 */
    float global_scale;   /* of NVFP4 */
    float shrink;         /* the range is multiplied by this first; 1 gives the library's result */
};

/* Rounds a magnitude to a format with fewer bits. Adding a large power of two has the CPU do it. */
INLINE float round_magnitude(float size, int mantissa_bits, float least_normal)
{
    float large = float_of(bits_of(greater(size, least_normal)) & 0x7f800000) *
                  (float)(1 << (23 - mantissa_bits));
    return size + large - large;
}

/* The nearest value of a precision, with ties to even. */
INLINE float narrow(float x, enum dtype precision)
{
    if (precision == DTYPE_BFLOAT16)
        return float_of((bits_of(x) + 0x7fff + (bits_of(x) >> 16 & 1)) & 0xffff0000);
    if (precision != DTYPE_FLOAT16)
        return x;
    float size = round_magnitude(lesser(fabsf(x), 0x1p16f), 10, 0x1p-14f);
    return copysignf(pick(size > 65504, INFINITY, size), x);
}

/* Only a scale of exactly 0 is replaced, by the precision's epsilon. */
INLINE float nonzero_scale(float scale, enum dtype precision)
{
    return pick(scale == 0,
                precision == DTYPE_BFLOAT16  ? 0x1p-7f
                : precision == DTYPE_FLOAT16 ? 0x1p-10f
                                             : 0x1p-23f,
                scale);
}

INLINE struct grid asymmetric_grid(struct grid range, float reach, enum dtype precision)
{
    float low = -(reach + 0.5f),
          scale = narrow(narrow(range.max - range.min, precision) / (2 * reach), precision);
    float zero_point = narrow(low - narrow(range.min / scale, precision), precision);
    zero_point = rintf(lesser(greater(zero_point, low), reach - 0.5f));
    return (struct grid){.scale = nonzero_scale(scale, precision),
                         .zero_point = pick((scale == 0) & (range.min == 0), 0, zero_point)};
}

/* A peak of 1.75 times a power of two, or more, counts as the next power. Infinite if none is. */
INLINE float mxfp4_scale(float peak, enum dtype precision)
{
    int32_t field = (int32_t)((bits_of(peak) + 0x200000) >> 23);
    float scale = e8m0_value((uint32_t)(field > 2 ? field - 2 : 0));
    if (precision != DTYPE_FLOAT16)
        return pick(field >= 255, INFINITY, scale);
    scale =
        pick(peak < 0x1p-14f, pick(peak < 0x1.8p-15f, 1, 0x1p-16f), scale); /* a subnormal peak */
    return pick(peak >= 0x1.cp15f, INFINITY, scale);
}

/* The range holds zero. NVFP4 has no zero point, so that half gets its stored E4M3 scale. */
INLINE struct grid weight_grid(struct weight_scaling how, struct grid range)
{
    range = (struct grid){.min = range.min * how.shrink, .max = range.max * how.shrink};
    float peak = fabsf(greater(-range.min, range.max)),
          scale = narrow(peak / how.reach, how.precision);
    if (how.rule == WEIGHTS_ASYMMETRIC)
        return asymmetric_grid(range, how.reach, how.precision);
    if (how.rule == WEIGHTS_MXFP4)
        return (struct grid){.scale = mxfp4_scale(peak, how.precision), .zero_point = 0};
    if (how.rule == WEIGHTS_SYMMETRIC)
        return (struct grid){.scale = nonzero_scale(scale, how.precision), .zero_point = 0};
    float stored = round_magnitude(lesser(how.global_scale * scale, 448), 3, 0x1p-6f);
    stored = pick(stored == 0, 0.125f, stored);
    return (struct grid){.scale = stored / how.global_scale, .zero_point = stored};
}
