/* ONNX's QuantizeLinear and DequantizeLinear, with DynamicQuantizeLinear's scale and zero point. */
#include <float.h>
#include <math.h>

#include "engine/modes/mode.h"

static enum form form(const struct scheme *scheme)
{
    return scheme->rounding == HALF_TO_EVEN ? FORM_QUOTIENT_EVEN : FORM_QUOTIENT_AWAY;
}

static struct grid derive(const struct scheme *scheme, struct grid range)
{
    float low = lowest_used_code(scheme), high = highest_code(scheme);
    float min = lesser(range.min, 0), max = greater(range.max, 0);
    float scale = scheme->symmetric ? greater(-min, max) / high : (max - min) / (high - low);
    if (scale < FLT_MIN)
        scale = 1;
    float zero_point = lesser(greater(rintf(low - min / scale), low), high);
    return (struct grid){.scale = scale, .zero_point = scheme->symmetric ? 0 : zero_point};
}

static bool fit(const struct scheme *scheme, struct grid *grid, struct coefficients *c)
{
    if (!scheme->scale_given)
        *grid = derive(scheme, *grid);
    *c = (struct coefficients){{[SCALE] = grid->scale,
                                [OFFSET] = grid->zero_point,
                                [LOW] = lowest_used_code(scheme),
                                [HIGH] = highest_code(scheme)}};
    return isfinite(grid->scale);
}

static struct coefficients invert(const struct scheme *scheme, struct grid grid)
{
    return (struct coefficients){
        {[SHIFT] = grid.zero_point,
         [SCALE] = grid.scale,
         [LOW] = (lowest_used_code(scheme) - grid.zero_point) * grid.scale * END_SLACK,
         [HIGH] = (highest_code(scheme) - grid.zero_point) * grid.scale * END_SLACK}};
}

const struct mode affine_mode = {
    .name = "AFFINE",
    .default_rounding = HALF_TO_EVEN,
    .has_scale = true,
    .form = form,
    .fit = fit,
    .invert = invert,
};
