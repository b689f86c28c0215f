/* TensorFlow's MIN_FIRST: the minimum is rounded to a whole step first, so zero has a code. */
#include <math.h>

#include "engine/modes/mode.h"

/* TensorFlow stops at the last float32 that int32 holds. */
#define HIGHEST_WHOLE_FLOAT 2147483520.0f

static enum form form(const struct scheme *scheme)
{
    (void)scheme;
    return FORM_ROUNDED_FIRST;
}

static bool fit(const struct scheme *scheme, struct grid *grid, struct coefficients *c)
{
    *grid = adjust_range(scheme, *grid);
    float width = grid->max - grid->min, scale = (float)(code_steps(scheme) / (double)width);
    if (isinf(scale)) /* no width: every value gets the lowest code */
        scale = 0;
    *c = (struct coefficients){{[SCALE] = scale,
                                [OFFSET] = lowest_code(scheme) - roundf(grid->min * scale),
                                [LOW] = lowest_code(scheme),
                                [HIGH] = lesser(highest_code(scheme), HIGHEST_WHOLE_FLOAT)}};
    return isfinite(width);
}

static struct coefficients invert(const struct scheme *scheme, struct grid grid)
{
    float step = (float)((double)(grid.max - grid.min) / code_steps(scheme));
    float start = step == 0 ? grid.min : roundf(grid.min / step) * step;
    return (struct coefficients){{[SCALE] = step,
                                  [OFFSET] = start - lowest_code(scheme) * step,
                                  [LOW] = grid.min,
                                  [HIGH] = grid.max}};
}

const struct mode min_first_mode = {
    .name = "MIN_FIRST",
    .refuses_even_ties = true,
    .form = form,
    .fit = fit,
    .invert = invert,
};
