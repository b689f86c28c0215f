/* TensorFlow's MIN_COMBINED: the range is stretched over all the codes. */
#include <math.h>

#include "engine/modes/mode.h"

static enum form form(const struct quantizer *quantizer)
{
    return lowest_code(quantizer) < 0 ? FORM_SHIFTED_AWAY : FORM_SHIFTED_TRUNC;
}

static bool fit(const struct quantizer *quantizer, struct grid *grid, struct coefficients *c)
{
    *grid = adjust_range(quantizer, *grid);
    float width = grid->max - grid->min, scale = (float)(code_steps(quantizer) / (double)width);
    float offset = lowest_code(quantizer) < 0 ? lowest_code(quantizer) : 0.5f;
    if (isinf(scale)) /* no width: every value gets code 0 */
        scale = offset = 0;
    *c = (struct coefficients){
        {[SCALE] = scale, [OFFSET] = offset, [LOW] = grid->min, [HIGH] = grid->max}};
    return isfinite(width);
}

static struct coefficients invert(const struct quantizer *quantizer, struct grid grid)
{
    float step = (grid.max - grid.min) / (float)code_steps(quantizer);
    return (struct coefficients){{[SHIFT] = lowest_code(quantizer),
                                  [SCALE] = step,
                                  [OFFSET] = grid.min,
                                  [LOW] = grid.min,
                                  [HIGH] = grid.max}};
}

const struct mode min_combined_mode = {
    .name = "MIN_COMBINED",
    .refuses_even_ties = true,
    .adjusts_range = true,
    .form = form,
    .fit = fit,
    .invert = invert,
};
