/* TensorFlow's MIN_COMBINED: the range is stretched over all the codes. */
#include <math.h>

#include "engine/modes/mode.h"

static enum form form(const struct scheme *scheme)
{
    return lowest_code(scheme) < 0 ? FORM_SHIFTED_AWAY : FORM_SHIFTED_TRUNC;
}

static bool fit(const struct scheme *scheme, struct grid *grid, struct coefficients *c)
{
    *grid = adjust_range(scheme, *grid);
    float width = grid->max - grid->min, scale = (float)(code_steps(scheme) / (double)width);
    float offset = lowest_code(scheme) < 0 ? lowest_code(scheme) : 0.5f;
    if (isinf(scale)) /* no width: every value gets code 0 */
        scale = offset = 0;
    *c = (struct coefficients){
        {[SCALE] = scale, [OFFSET] = offset, [LOW] = grid->min, [HIGH] = grid->max}};
    return isfinite(width);
}

static struct coefficients invert(const struct scheme *scheme, struct grid grid)
{
    float step = (grid.max - grid.min) / (float)code_steps(scheme);
    return (struct coefficients){{[SHIFT] = lowest_code(scheme),
                                  [SCALE] = step,
                                  [OFFSET] = grid.min,
                                  [LOW] = grid.min,
                                  [HIGH] = grid.max}};
}

const struct mode min_combined_mode = {
    .name = "MIN_COMBINED",
    .refuses_even_ties = true,
    .form = form,
    .fit = fit,
    .invert = invert,
};
