#include "engine/modes/mode.h"

#include <float.h>
#include <math.h>

const struct mode *const modes[] = {
    &min_combined_mode,          &min_first_mode, &scaled_mode, &affine_mode, &binary_mode,
    &sentence_transformers_mode, &mx_mode,        NULL,
};

struct grid adjust_range(const struct quantizer *quantizer, struct grid range)
{
    float size = greater(1, greater(fabsf(range.min), fabsf(range.max)));
    float min = lesser(range.min, 0);
    bool is_all_zeros = range.min == 0 && range.max == 0;
    float least_width =
        is_all_zeros ? quantizer->range_of_zeros : size * quantizer->ensure_minimum_range;
    float max = greater(range.max, min + least_width);
    return (struct grid){.min = min, .max = greater(max, 0)};
}

static double value_of_code(struct coefficients inverse, float code)
{
    return (double)(code - inverse.of[SHIFT]) * (double)inverse.of[SCALE] +
           (double)inverse.of[OFFSET];
}

bool decode_alike(const struct quantizer *quantizer, struct grid a, struct grid b)
{
    struct coefficients first = quantizer->mode->invert(quantizer, a),
                        second = quantizer->mode->invert(quantizer, b);
    float low = lowest_used_code(quantizer), high = highest_code(quantizer);
    double rounding = 0x1p-21 * (value_of_code(first, high) - value_of_code(first, low));
    return fabs(value_of_code(first, low) - value_of_code(second, low)) <= rounding &&
           fabs(value_of_code(first, high) - value_of_code(second, high)) <= rounding;
}

float factor_to(float code, float bound)
{
    return code * bound > 0 ? code / bound : FLT_MAX;
}
