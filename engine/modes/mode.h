/* A mode turns one slice's range into a form's coefficients. Modes never see a tensor. */
#pragma once

#include "engine/kernels/kernels.h"

enum rounding { HALF_AWAY_FROM_ZERO, HALF_TO_EVEN, HALF_UP, ROUNDINGS };

/* Everything that decides a tensor's codes, except for its grids. */
struct quantizer {
    const struct mode *mode;
    enum dtype type;
    enum rounding rounding;
    bool narrow_range;
    float ensure_minimum_range;
    float range_of_zeros; /* the least width of a range that has nothing but 0 */
    bool symmetric;       /* AFFINE */
    bool scale_given;     /* AFFINE: fit() is handed a scale and zero point, not a range */
    size_t block_size;    /* AFFINE and MX; 0 for a grid per slice */
    int num_bits;         /* round_trip_mode, like the next two */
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
    bool adjusts_range;  /* its fit() starts with adjust_range() */
    bool bytes_only;     /* it has 8-bit codes only */
    bool per_dimension;  /* the axis defaults to the last, and one vector cannot give its ranges */
    bool has_no_offset;  /* code 0 is always the value 0, and no range can move it */
    bool has_scale;      /* its grid is a scale and zero point */
    bool has_e8m0_scale; /* a scale is a power of two, and is sent as its exponent's byte */

    enum form (*form)(const struct quantizer *);
    /*
     * Completes a grid: adjusts its range, or derives its scale. Gives the coefficients of form().
     * False if they leave float32. Null in a mode without ranges.
     */
    bool (*fit)(const struct quantizer *, struct grid *, struct coefficients *);
    /*
     * FORM_LINEAR's coefficients from codes to floats, with the range that the codes cover as LOW
     * and HIGH. Null in a mode without an inverse.
     */
    struct coefficients (*invert)(const struct quantizer *, struct grid);
};

/* The modes of quantize, the default first; null ends the list. */
extern const struct mode *const modes[];
extern const struct mode min_combined_mode, min_first_mode, scaled_mode, affine_mode, binary_mode,
    sentence_transformers_mode, mx_mode;
/* TensorFlow's quantize_and_dequantize and fake_quant, whose output type is float32. */
extern const struct mode round_trip_mode, fake_quant_mode;

/* A range's end, computed back from its code, may round inwards. This much is not clipping. */
#define END_SLACK (1 + 0x1p-22f)

/* The ends of a quantizer's type, rounded to float32 as the originals round them. */
static inline float lowest_code(const struct quantizer *quantizer)
{
    return (float)dtypes[quantizer->type].lowest;
}

static inline float lowest_used_code(const struct quantizer *quantizer)
{
    return (float)(dtypes[quantizer->type].lowest + quantizer->narrow_range);
}

static inline float highest_code(const struct quantizer *quantizer)
{
    return (float)dtypes[quantizer->type].highest;
}

static inline struct code_limits code_limits(const struct quantizer *quantizer)
{
    return (struct code_limits){lowest_used_code(quantizer), highest_code(quantizer)};
}

/* For a mode with a scale. */
static inline enum scale_rule scale_rule(const struct quantizer *quantizer)
{
    if (quantizer->mode->has_e8m0_scale)
        return RULE_MX;
    return quantizer->symmetric ? RULE_SYMMETRIC : RULE_AFFINE;
}

static inline double code_steps(const struct quantizer *quantizer)
{
    return (double)(dtypes[quantizer->type].highest - dtypes[quantizer->type].lowest);
}

/* TensorFlow's first step in every mode: the range holds zero, and has a least width. */
struct grid adjust_range(const struct quantizer *, struct grid range);
/* Whether each code stands for the same value in both grids, but for rounding. */
bool decode_alike(const struct quantizer *, struct grid, struct grid);
/* The factor that takes `bound` to `code`, or FLT_MAX if they are not on one side of zero. */
float factor_to(float code, float bound);
