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
    float max = greater(range.max, min + size * quantizer->ensure_minimum_range);
    return (struct grid){.min = min, .max = greater(max, 0)};
}

float factor_to(float code, float bound)
{
    return code * bound > 0 ? code / bound : FLT_MAX;
}
