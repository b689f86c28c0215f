/* Ranges and grids, and the rules that derive a scale and a zero point from a range. */
#pragma once

#include <float.h>
#include <math.h>
#include <string.h>

#include "engine/dtype.h"

/* For code whose arguments are constants that must fold away. */
#define INLINE static inline __attribute__((always_inline))

struct range {
    float min, max;
};

/* A range for each slice or block, as two arrays because that is how they are found and sent. */
struct ranges {
    size_t count;
    float *mins, *maxes;
};

static inline struct range range_of(struct ranges ranges, size_t index)
{
    return (struct range){ranges.mins[index], ranges.maxes[index]};
}

static inline void set_range(struct ranges ranges, size_t index, struct range range)
{
    ranges.mins[index] = range.min;
    ranges.maxes[index] = range.max;
}

/* Up to `most` ranges, from number `skip`. */
static inline struct ranges ranges_part(struct ranges ranges, size_t skip, size_t most)
{
    return (struct ranges){min_size(most, ranges.count - skip), ranges.mins + skip,
                           ranges.maxes + skip};
}

/*
 * A grid places a slice's codes on the number line. TensorFlow's modes do that by a range. AFFINE
 * and MX do it by a scale and a zero point, which are given, or derived from a range.
 */
struct grid {
    float min, max;
    float scale, zero_point;
};

/* A grid for each slice or block. The pair of arrays that they have no use for is null. */
struct grids {
    size_t count;
    float *mins, *maxes;
    float *scales, *zero_points;
};

static inline struct ranges ranges_of(struct grids grids)
{
    return (struct ranges){grids.count, grids.mins, grids.maxes};
}

static inline struct grid grid_of(struct grids grids, size_t index)
{
    struct grid grid = {0};
    if (grids.mins) {
        grid.min = grids.mins[index];
        grid.max = grids.maxes[index];
    }
    if (grids.scales) {
        grid.scale = grids.scales[index];
        grid.zero_point = grids.zero_points[index];
    }
    return grid;
}

static inline void set_grid(struct grids grids, size_t index, struct grid grid)
{
    if (grids.mins)
        set_range(ranges_of(grids), index, (struct range){grid.min, grid.max});
    if (grids.scales) {
        grids.scales[index] = grid.scale;
        grids.zero_points[index] = grid.zero_point;
    }
}

/* Unlike fminf and fmaxf, these compile to one instruction. */
static inline float lesser(float a, float b)
{
    return a < b ? a : b;
}

static inline float greater(float a, float b)
{
    return a > b ? a : b;
}

INLINE uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Like ?:, but by masks. GCC would turn ?: into a branch, and then not vectorise the loop. */
INLINE float pick(bool condition, float if_true, float if_false)
{
    uint32_t mask = -(uint32_t)condition;
    return float_of((bits_of(if_true) & mask) | (bits_of(if_false) & ~mask));
}

/* The pattern of a value above 0, in a float type with fewer bits that holds it exactly. */
INLINE uint32_t minifloat_bits(float value, int mantissa_bits, int least_exponent)
{
    float least_normal = float_of((uint32_t)(127 + least_exponent) << 23);
    if (value < least_normal) /* counts the steps from 0 as those from the least normal value */
        return (bits_of(value + least_normal) - bits_of(least_normal)) >> (23 - mantissa_bits);
    return (bits_of(value) - bits_of(least_normal / 2)) >> (23 - mantissa_bits);
}

/* E8M0, the byte that stands for a power of two. Its 0 is 2^-127, a subnormal float32. */
INLINE float e8m0_value(uint32_t byte)
{
    return float_of(byte << 23 | (uint32_t)!byte << 22);
}

INLINE uint32_t e8m0_byte(float power)
{
    return bits_of(power) >> 23;
}

enum scale_rule {
    RULE_AFFINE,    /* ONNX's DynamicQuantizeLinear */
    RULE_SYMMETRIC, /* the peak gets the highest code */
    RULE_MX,        /* OCP microscaling: a power of two, under which the peak may saturate */
    SCALE_RULES
};

/* The ends of the codes, as numbers. */
struct code_limits {
    float low, high;
};

/* Has no branch, so that a loop over the grids vectorises. */
INLINE struct grid derive_grid(enum scale_rule rule, struct code_limits codes, struct range range)
{
    float min = lesser(range.min, 0), max = greater(range.max, 0), peak = greater(-min, max);
    struct grid grid = {.min = range.min, .max = range.max};
    if (rule == RULE_MX) { /* by the exponents' bits, as log2f() rounds up just under a power */
        int32_t byte =
            (int32_t)(bits_of(peak) >> 23 & 0xff) - (int32_t)(e8m0_byte(codes.high) - 127);
        grid.scale = e8m0_value((uint32_t)(byte > 0 ? byte : 0));
        return grid;
    }
    float scale =
        rule == RULE_SYMMETRIC ? peak / codes.high : (max - min) / (codes.high - codes.low);
    grid.scale = pick(scale < FLT_MIN, 1, scale);
    if (rule == RULE_AFFINE)
        grid.zero_point =
            lesser(greater(rintf(codes.low - min / grid.scale), codes.low), codes.high);
    return grid;
}
