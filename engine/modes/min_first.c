/* TensorFlow's MIN_FIRST: the minimum is rounded to a whole step first, so zero has a code. */
#include <math.h>

#include "engine/modes/mode.h"

/* TensorFlow stops at the last float32 that int32 holds. */
#define HIGHEST_WHOLE_FLOAT 2147483520.0f

static enum form form(const struct quantizer *quantizer)
{
    (void)quantizer;
    return FORM_ROUNDED_FIRST;
}

static bool fit(const struct quantizer *quantizer, struct grid *grid, struct coefficients *c)
{
    *grid = adjust_range(quantizer, *grid);
    float width = grid->max - grid->min, scale = (float)(code_steps(quantizer) / (double)width);
    if (isinf(scale)) /* no width: every value gets the lowest code */
        scale = 0;
    *c = (struct coefficients){{[SCALE] = scale,
                                [OFFSET] = lowest_code(quantizer) - roundf(grid->min * scale),
                                [LOW] = lowest_code(quantizer),
                                [HIGH] = lesser(highest_code(quantizer), HIGHEST_WHOLE_FLOAT)}};
    return isfinite(width);
}

static struct coefficients invert(const struct quantizer *quantizer, struct grid grid)
{
    float step = (float)((double)(grid.max - grid.min) / code_steps(quantizer));
    float start = step == 0 ? grid.min : roundf(grid.min / step) * step;
    return (struct coefficients){{[SCALE] = step,
                                  [OFFSET] = start - lowest_code(quantizer) * step,
                                  [LOW] = grid.min,
                                  [HIGH] = grid.max}};
}

const struct mode min_first_mode = {
    .name = "MIN_FIRST",
    .refuses_even_ties = true,
    .adjusts_range = true,
    .form = form,
    .fit = fit,
    .invert = invert,
};
