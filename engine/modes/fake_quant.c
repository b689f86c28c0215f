/* TensorFlow's fake_quant_with_min_max: the range is nudged so that zero has a code. */
#include "engine/modes/mode.h"

static enum form form(const struct quantizer *quantizer)
{
    return quantizer->divides ? FORM_FAKE_QUOTIENT : FORM_FAKE_PRODUCT;
}

static bool fit(const struct quantizer *quantizer, struct grid *grid, struct coefficients *c)
{
    if (grid->min == 0 && grid->max == 0) {
        *c = (struct coefficients){{[SCALE] = 1}};
        return true;
    }
    float low = quantizer->narrow_range, high = (float)((1 << quantizer->num_bits) - 1),
          width = grid->max - grid->min;
    float step = width / (high - low), inverse = (high - low) / width;
    float zero_point = roundf(lesser(greater(low - grid->min / step, low), high));
    float min = (low - zero_point) * step, max = (high - zero_point) * step;
    *c = (struct coefficients){{[SHIFT] = floorf(-min * inverse + 0.5f),
                                [SCALE] = quantizer->divides ? step : inverse,
                                [STEP] = step,
                                [LOW] = min,
                                [HIGH] = max}};
    return isfinite(inverse) && isfinite(max - min);
}

const struct mode fake_quant_mode = {.name = "fake_quant", .form = form, .fit = fit};
