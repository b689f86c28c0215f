/* A mode turns one slice's range into a form's coefficients. Modes never see a tensor. */
#pragma once

#include "engine/kernels/kernels.h"

enum rounding { HALF_AWAY_FROM_ZERO, HALF_TO_EVEN, HALF_UP, ROUNDINGS };

/* Everything that decides the codes, but for the ranges. */
struct scheme {
    const struct mode *mode;
    enum dtype type;
    enum rounding rounding;
    bool narrow_range;
    float ensure_minimum_range;
    bool symmetric;    /* AFFINE */
    bool scale_given;  /* AFFINE: fit() is handed a scale and zero point, not a range */
    size_t block_size; /* AFFINE and MX; 0 for a grid per slice */
    int num_bits;      /* round_trip_mode, like the next two */
    bool signed_input, range_given;
    bool divides; /* fake_quant_mode, which also has num_bits */
};

struct coefficients {
    float of[COEFFICIENTS];
};

struct mode {
    const char *name;
    enum rounding default_rounding;
    bool refuses_even_ties;
    bool bytes_only;     /* it has 8-bit codes only */
    bool per_dimension;  /* the axis defaults to the last, and one vector cannot give its ranges */
    bool has_no_offset;  /* code 0 is always the value 0, and no range can move it */
    bool has_scale;      /* its grid is a scale and zero point */
    bool has_e8m0_scale; /* a scale is a power of two, and is sent as its exponent's byte */

    enum form (*form)(const struct scheme *);
    /*
     * Replaces a range by the grid that the caller is told, and gives the coefficients of form().
     * False if they leave float32. Null in a mode without ranges.
     */
    bool (*fit)(const struct scheme *, struct grid *, struct coefficients *);
    /*
     * FORM_LINEAR's coefficients from codes to floats, with the range that the codes cover as LOW
     * and HIGH. Null in a mode without an inverse.
     */
    struct coefficients (*invert)(const struct scheme *, struct grid);
};

/* The modes of quantize, the default first; null ends the list. */
extern const struct mode *const modes[];
extern const struct mode min_combined_mode, min_first_mode, scaled_mode, affine_mode, binary_mode,
    sentence_transformers_mode, mx_mode;
/* TensorFlow's quantize_and_dequantize and fake_quant, whose output type is float32. */
extern const struct mode round_trip_mode, fake_quant_mode;

/* A range's end, computed back from its code, may round inwards. This much is not clipping. */
#define END_SLACK (1 + 0x1p-22f)

/* The ends of a scheme's type, rounded to float32 as the originals round them. */
static inline float lowest_code(const struct scheme *scheme)
{
    return (float)dtypes[scheme->type].lowest;
}

static inline float lowest_used_code(const struct scheme *scheme)
{
    return (float)(dtypes[scheme->type].lowest + scheme->narrow_range);
}

static inline float highest_code(const struct scheme *scheme)
{
    return (float)dtypes[scheme->type].highest;
}

static inline struct code_limits code_limits(const struct scheme *scheme)
{
    return (struct code_limits){lowest_used_code(scheme), highest_code(scheme)};
}

/* For a mode with a scale. */
static inline enum scale_rule scale_rule(const struct scheme *scheme)
{
    return scheme->mode->has_e8m0_scale ? RULE_MX
           : scheme->symmetric          ? RULE_SYMMETRIC
                                        : RULE_AFFINE;
}

static inline double code_steps(const struct scheme *scheme)
{
    return (double)(dtypes[scheme->type].highest - dtypes[scheme->type].lowest);
}

/* TensorFlow's first step in every mode: the range holds zero, and has a least width. */
struct grid adjust_range(const struct scheme *, struct grid range);
/* The factor that takes `bound` to `code`, or FLT_MAX if they are not on one side of zero. */
float factor_to(float code, float bound);
