/* TensorFlow's SCALED: one factor, the largest that fits both ends, so zero stays zero. */
#include <float.h>
#include <math.h>

#include "engine/modes/mode.h"

static enum form form(const struct quantizer *quantizer)
{
    return quantizer->rounding == HALF_TO_EVEN ? FORM_SCALED_EVEN : FORM_SCALED_AWAY;
}

static bool fit(const struct quantizer *quantizer, struct grid *grid, struct coefficients *c)
{
    struct grid range = adjust_range(quantizer, *grid);
    float low = lowest_used_code(quantizer), high = highest_code(quantizer);
    float scale = lesser(factor_to(low, range.min), factor_to(high, range.max));
    *grid = (struct grid){.min = low / scale, .max = high / scale};
    if (fabsf(grid->min) < FLT_MIN) /* TensorFlow flushes it */
        grid->min = 0;
    if (isinf(scale))
        scale = 0;
    *c = (struct coefficients){{[SCALE] = scale, [LOW] = grid->min, [HIGH] = grid->max}};
    return isfinite(grid->min) && isfinite(grid->max);
}

static struct coefficients invert(const struct quantizer *quantizer, struct grid grid)
{
    float step = grid.max / highest_code(quantizer);
    if (lowest_code(quantizer) < 0)
        step = greater(grid.min / lowest_used_code(quantizer), step);
    return (struct coefficients){
        {[SCALE] = step, [LOW] = grid.min * END_SLACK, [HIGH] = grid.max * END_SLACK}};
}

const struct mode scaled_mode = {
    .name = "SCALED",
    .adjusts_range = true,
    .has_no_offset = true,
    .form = form,
    .fit = fit,
    .invert = invert,
};
