/* ONNX's QuantizeLinear and DequantizeLinear. AFFINE and MX differ in how they derive a scale. */
#include <math.h>

#include "engine/modes/mode.h"

static enum form form(const struct quantizer *quantizer)
{
    if (is_minifloat(quantizer->type))
        return FORM_QUOTIENT_MINIFLOAT;
    return quantizer->rounding == HALF_TO_EVEN ? FORM_QUOTIENT_EVEN : FORM_QUOTIENT_AWAY;
}

static bool fit(const struct quantizer *quantizer, struct grid *grid, struct coefficients *c)
{
    if (!quantizer->scale_given)
        *grid = derive_grid(scale_rule(quantizer), code_limits(quantizer),
                            (struct range){grid->min, grid->max});
    *c = (struct coefficients){{[SCALE] = grid->scale,
                                [OFFSET] = grid->zero_point,
                                [LOW] = lowest_used_code(quantizer),
                                [HIGH] = highest_code(quantizer)}};
    return isfinite(grid->scale);
}

static struct coefficients invert(const struct quantizer *quantizer, struct grid grid)
{
    return (struct coefficients){
        {[SHIFT] = grid.zero_point,
         [SCALE] = grid.scale,
         [LOW] = (lowest_used_code(quantizer) - grid.zero_point) * grid.scale * END_SLACK,
         [HIGH] = (highest_code(quantizer) - grid.zero_point) * grid.scale * END_SLACK}};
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
