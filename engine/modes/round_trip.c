/* TensorFlow's quantize_and_dequantize_v2: each value becomes a multiple of a step. */
#include "engine/modes/mode.h"

static enum form form(const struct quantizer *quantizer)
{
    return quantizer->rounding == HALF_TO_EVEN ? FORM_ROUND_TRIP_EVEN : FORM_ROUND_TRIP_UP;
}

/* Whether a result overflows depends on the values, so the caller checks the output. */
static bool fit(const struct quantizer *quantizer, struct grid *grid, struct coefficients *c)
{
    int64_t codes_above = INT64_C(1) << (quantizer->num_bits - quantizer->signed_input);
    float low = quantizer->signed_input ? (float)(quantizer->narrow_range - codes_above) : 0;
    float high = (float)(codes_above - 1);
    float from_low = factor_to(low, grid->min), from_high = factor_to(high, grid->max);
    bool low_decides = from_low < from_high;
    float step = low_decides ? grid->min / low : grid->max / high;
    float min = low_decides ? grid->min : low * step, max = low_decides ? high * step : grid->max;
    if (quantizer->range_given) {
        max = greater(max, min);
    } else { /* TensorFlow does not clamp at all; these bounds stop infinities only */
        min = lesser(min, grid->min);
        max = greater(max, grid->max);
    }
    *c = (struct coefficients){
        {[SCALE] = lesser(from_low, from_high), [STEP] = step, [LOW] = min, [HIGH] = max}};
    return true;
}

const struct mode round_trip_mode = {
    .name = "quantize_and_dequantize",
    .default_rounding = HALF_TO_EVEN,
    .form = form,
    .fit = fit,
};
