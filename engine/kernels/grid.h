/* Grids, and the rules that derive a scale and a zero point from a range. */
#pragma once

#include <float.h>
#include <math.h>
#include <string.h>

#include "engine/dtype.h"

/* For code whose arguments are constants that must fold away. */
#define INLINE static inline __attribute__((always_inline))

/* The two numbers that place a slice's codes on the number line. */
struct grid {
    union {
        float min, scale;
    };
    union {
        float max, zero_point;
    };
};

/* A grid for each slice or block, as two arrays because that is how they are found and sent. */
struct grids {
    size_t count;
    union {
        float *mins, *scales;
    };
    union {
        float *maxes, *zero_points;
    };
};

static inline struct grid grid_of(struct grids grids, size_t slice)
{
    return (struct grid){.min = grids.mins[slice], .max = grids.maxes[slice]};
}

static inline void set_grid(struct grids grids, size_t slice, struct grid grid)
{
    grids.mins[slice] = grid.min;
    grids.maxes[slice] = grid.max;
}

/* Up to `most` grids, from number `skip`. */
static inline struct grids grids_part(struct grids grids, size_t skip, size_t most)
{
    return (struct grids){
        min_size(most, grids.count - skip), {grids.mins + skip}, {grids.maxes + skip}};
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

/* By masks: GCC would make a branch of ?: to fold the constant side, and then not vectorise. */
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

/* It has no branch, so that a loop over it vectorises. */
INLINE struct grid derive_grid(enum scale_rule rule, struct code_limits codes, struct grid range)
{
    float min = lesser(range.min, 0), max = greater(range.max, 0), peak = greater(-min, max);
    if (rule == RULE_MX) { /* by the exponents' bits, as log2f() rounds up just under a power */
        int32_t byte =
            (int32_t)(bits_of(peak) >> 23 & 0xff) - (int32_t)(e8m0_byte(codes.high) - 127);
        return (struct grid){.scale = e8m0_value((uint32_t)(byte > 0 ? byte : 0)), .zero_point = 0};
    }
    float scale =
        rule == RULE_SYMMETRIC ? peak / codes.high : (max - min) / (codes.high - codes.low);
    scale = pick(scale < FLT_MIN, 1, scale);
    float zero_point = lesser(greater(rintf(codes.low - min / scale), codes.low), codes.high);
    return (struct grid){.scale = scale, .zero_point = rule == RULE_SYMMETRIC ? 0 : zero_point};
}
