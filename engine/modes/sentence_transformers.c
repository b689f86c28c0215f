/* sentence-transformers' int8 and uint8: equal buckets over a range that is not adjusted. */
#include <math.h>

#include "engine/modes/mode.h"

static enum form form(const struct quantizer *quantizer)
{
    (void)quantizer;
    return FORM_QUOTIENT_FLOOR;
}

static bool fit(const struct quantizer *quantizer, struct grid *grid, struct coefficients *c)
{
    float step = (grid->max - grid->min) / 255;
    *c = (struct coefficients){{[SHIFT] = grid->min,
                                [SCALE] = step == 0 ? 1 : step,
                                [OFFSET] = lowest_code(quantizer),
                                [LOW] = lowest_code(quantizer),
                                [HIGH] = highest_code(quantizer)}};
    return isfinite(step);
}

/* A code stands for the middle of its bucket. */
static struct coefficients invert(const struct quantizer *quantizer, struct grid grid)
{
    return (struct coefficients){{[SHIFT] = lowest_code(quantizer) - 0.5f,
                                  [SCALE] = (grid.max - grid.min) / 255,
                                  [OFFSET] = grid.min,
                                  [LOW] = grid.min,
                                  [HIGH] = grid.max}};
}

const struct mode sentence_transformers_mode = {
    .name = "SENTENCE_TRANSFORMERS",
    .bytes_only = true,
    .per_dimension = true,
    .form = form,
    .fit = fit,
    .invert = invert,
};
