/* ONNX's QuantizeLinear and DequantizeLinear. AFFINE and MX differ in how they derive a scale. */
#include <math.h>

#include "engine/modes/mode.h"

static enum form form(const struct scheme *scheme)
{
    if (is_minifloat(scheme->type))
        return FORM_QUOTIENT_MINIFLOAT;
    return scheme->rounding == HALF_TO_EVEN ? FORM_QUOTIENT_EVEN : FORM_QUOTIENT_AWAY;
}

static bool fit(const struct scheme *scheme, struct grid *grid, struct coefficients *c)
{
    if (!scheme->scale_given)
        *grid = derive_grid(scale_rule(scheme), code_limits(scheme), *grid);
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

const struct mode mx_mode = {
    .name = "MX",
    .default_rounding = HALF_TO_EVEN,
    .has_scale = true,
    .has_e8m0_scale = true,
    .form = form,
    .fit = fit,
    .invert = invert,
};
