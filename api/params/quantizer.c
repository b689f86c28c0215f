#include "api/params/quantizer.h"

#include <math.h>

#define REFUSE(code, id, ...) \
    fail_on(params->account->error, code, param_specs[id].name, __VA_ARGS__)

static bool check_pairing(const struct params *params, enum param a, enum param b)
{
    size_t first = param_floats(params, a).count, second = param_floats(params, b).count;
    if (first > 1 && second > 1 && first != second)
        return REFUSE(SHAPE_MISMATCH, b,
                      "%s has %zu values, but %s has %zu; give one for each slice",
                      param_specs[a].name, first, param_specs[b].name, second);
    return true;
}

bool check_range_order(const struct params *params, enum param min, enum param max)
{
    struct floats mins = param_floats(params, min), maxes = param_floats(params, max);
    if (!mins.count || !maxes.count || !(params->given & (BIT(min) | BIT(max))))
        return true; /* a profile's own pair was checked when it was loaded */
    if (!check_pairing(params, min, max))
        return false;
    for (size_t i = 0; i < max_size(mins.count, maxes.count); i++) {
        float low = floats_for_slice(mins, i), high = floats_for_slice(maxes, i);
        if (low > high)
            return REFUSE(INVALID_PARAMETER, min,
                          "%s %s is above %s %s at position %zu; a minimum must not exceed its "
                          "maximum",
                          param_specs[min].name, spelt(low).text, param_specs[max].name,
                          spelt(high).text, i);
    }
    return true;
}

/* The first of min_range and max_range that is given, or PARAMS. */
static enum param range_param(const struct params *params)
{
    if (param_get(params, P_MIN_RANGE))
        return P_MIN_RANGE;
    if (param_get(params, P_MAX_RANGE))
        return P_MAX_RANGE;
    return PARAMS;
}

void override_profile(struct params *params)
{
    bool drops_ranges = params->given & BIT(P_MODE) && !modes[param_choice(params, P_MODE)]->fit;
    if (params->given & BIT(P_SCALE) || drops_ranges)
        params->inheritable &= ~RANGE_PARAMS;
    if (params->given & RANGE_PARAMS || drops_ranges)
        params->inheritable &= ~(GRID_PARAMS & ~RANGE_PARAMS);
    if (params->given & BIT(P_CENTER))
        params->inheritable &= ~BIT(P_OFFSET);
}

static bool check_scales(const struct params *params, const struct quantizer *quantizer)
{
    struct floats scales = param_floats(params, P_SCALE),
                  zeros = param_floats(params, P_ZERO_POINT);
    bool are_bytes = quantizer->mode->has_e8m0_scale;
    for (size_t i = 0; i < scales.count; i++) {
        float scale = scales.items[i];
        if (are_bytes && (scale < 0 || scale > 254 || scale != rintf(scale)))
            return REFUSE(INVALID_PARAMETER, P_SCALE,
                          "scale is %s at position %zu; in mode MX it is the byte from 0 to 254 "
                          "that stands for 2^(byte - 127)",
                          spelt(scale).text, i);
        if (!are_bytes && scale <= 0)
            return REFUSE(INVALID_PARAMETER, P_SCALE,
                          "scale is %s at position %zu; it must be above 0 as a float32",
                          spelt(scale).text, i);
    }
    bool zero_only = quantizer->type == DTYPE_INT32 || quantizer->symmetric;
    float low = zero_only ? 0 : lowest_code(quantizer),
          high = zero_only ? 0 : highest_code(quantizer);
    for (size_t i = 0; i < zeros.count; i++)
        if (zeros.items[i] < low || zeros.items[i] > high ||
            zeros.items[i] != rintf(zeros.items[i]))
            return REFUSE(INVALID_PARAMETER, P_ZERO_POINT,
                          "zero_point is %s at position %zu; with %s it must be a whole number "
                          "from %s to %s",
                          spelt(zeros.items[i]).text, i,
                          param_flag(params, P_SYMMETRIC) ? "symmetric"
                                                          : dtypes[quantizer->type].code_name,
                          spelt(low).text, spelt(high).text);
    return check_pairing(params, P_SCALE, P_ZERO_POINT);
}

static bool check_minifloat(const struct params *params, const struct quantizer *quantizer)
{
    enum param stray = PARAMS;
    if (quantizer->narrow_range)
        stray = P_NARROW_RANGE;
    else if (quantizer->rounding != HALF_TO_EVEN)
        stray = P_ROUND_MODE;
    if (stray != PARAMS)
        return REFUSE(INVALID_PARAMETER, stray,
                      "%s has all its codes, and rounds ties to even; leave out %s",
                      dtypes[quantizer->type].code_name, param_specs[stray].name);
    return true;
}

static bool check_affine(const struct params *params, const struct quantizer *quantizer)
{
    if (is_minifloat(quantizer->type) && !check_minifloat(params, quantizer))
        return false;
    if (quantizer->mode->has_e8m0_scale && !is_minifloat(quantizer->type))
        return REFUSE(INVALID_PARAMETER, P_T,
                      "T is %s, but mode MX takes float4_e2m1fn, float8_e4m3fn or float8_e5m2",
                      dtypes[quantizer->type].code_name);
    if (quantizer->block_size && range_param(params) != PARAMS)
        return REFUSE(
            INVALID_PARAMETER, range_param(params),
            "blocks take their ranges from the data; leave out %s, or give a scale for each block",
            param_specs[range_param(params)].name);
    /* A minifloat's zero point is always 0, so giving that without a scale is harmless. */
    if (is_minifloat(quantizer->type) && !quantizer->scale_given)
        return check_scales(params, quantizer);
    if (quantizer->scale_given && range_param(params) != PARAMS)
        return REFUSE(INVALID_PARAMETER, P_SCALE,
                      "scale and %s are both given; give a scale, or a range to derive it from",
                      param_specs[range_param(params)].name);
    if (!quantizer->scale_given && param_get(params, P_ZERO_POINT))
        return REFUSE(MISSING_PARAMETER, P_SCALE,
                      "zero_point is given without scale; give both, or neither to derive them");
    if (quantizer->symmetric && lowest_code(quantizer) == 0)
        return REFUSE(INVALID_PARAMETER, P_SYMMETRIC, "symmetric needs a signed type, not %s",
                      dtypes[quantizer->type].code_name);
    if (quantizer->type == DTYPE_INT32 && !quantizer->scale_given && !quantizer->symmetric)
        return REFUSE(INVALID_PARAMETER, P_T,
                      "qint32 in mode AFFINE has a zero point of 0; give scale or symmetric=true");
    return check_scales(params, quantizer);
}

static bool check_mode(const struct params *params, const struct quantizer *quantizer)
{
    const struct mode *mode = quantizer->mode;
    if (!mode->has_scale && is_low_bit(quantizer->type))
        return REFUSE(INVALID_PARAMETER, P_T, "T is %s, which needs mode AFFINE, not %s",
                      dtypes[quantizer->type].code_name, mode->name);
    if (!mode->has_scale && quantizer->block_size)
        return REFUSE(INVALID_PARAMETER, P_BLOCK_SIZE, "block_size needs mode AFFINE or MX, not %s",
                      mode->name);
    if (mode->bytes_only && dtypes[quantizer->type].bits != 8)
        return REFUSE(INVALID_PARAMETER, P_T, "T is %s, but mode %s takes qint8 or quint8 only",
                      dtypes[quantizer->type].code_name, mode->name);
    if (mode->refuses_even_ties && quantizer->rounding == HALF_TO_EVEN)
        return REFUSE(INVALID_PARAMETER, P_ROUND_MODE,
                      "round_mode HALF_TO_EVEN needs mode SCALED or AFFINE, not %s", mode->name);
    if (!mode->fit && range_param(params) != PARAMS)
        return REFUSE(INVALID_PARAMETER, range_param(params), "mode %s has no range; leave out %s",
                      mode->name, param_specs[range_param(params)].name);
    if (mode->has_scale)
        return check_affine(params, quantizer);
    enum param stray = PARAMS;
    if (quantizer->scale_given)
        stray = P_SCALE;
    else if (param_get(params, P_ZERO_POINT))
        stray = P_ZERO_POINT;
    else if (quantizer->symmetric)
        stray = P_SYMMETRIC;
    if (stray != PARAMS)
        return REFUSE(INVALID_PARAMETER, stray, "%s needs mode AFFINE, not %s",
                      param_specs[stray].name, mode->name);
    return true;
}

/* For `offset` and `input_mean`. */
static bool check_is_one_row(const struct params *params, enum param id)
{
    if (!param_get(params, id))
        return true;
    size_t count = param_floats(params, id).count, width = param_choice(params, P_DIMENSIONS);
    const struct shape *shape = param_floats_shape(params, id);
    if (!count || (shape && shape_width(shape) != count))
        return REFUSE(SHAPE_MISMATCH, id, "%s has shape %s; it must have one value for each column",
                      param_specs[id].name,
                      shape_text(shape ? shape : &(struct shape){1, {0}}).text);
    if (id == P_OFFSET && width && count != width)
        return REFUSE(SHAPE_MISMATCH, id, "offset has %zu values, but dimensions is %zu", count,
                      width);
    return true;
}

static bool check_rows(const struct params *params, const struct quantizer *quantizer)
{
    if (quantizer->block_size && param_number(params, P_AXIS) == AXIS_ROWS)
        return REFUSE(INVALID_PARAMETER, P_AXIS,
                      "axis=rows gives each row one range, but block_size or mode MX gives it "
                      "several; leave out axis, as blocks lie within the rows already");
    if (param_flag(params, P_CENTER) && param_get(params, P_OFFSET))
        return REFUSE(INVALID_PARAMETER, P_CENTER,
                      "center=true takes the offset from the sample; leave out center or offset");
    return check_is_one_row(params, P_OFFSET) && check_is_one_row(params, P_INPUT_MEAN);
}

const struct mode *read_mode(const struct params *params, enum dtype type)
{
    if (param_get(params, P_MODE))
        return modes[param_choice(params, P_MODE)];
    if (param_get(params, P_T))
        type = (enum dtype)param_choice(params, P_T);
    bool needs_scales =
        param_get(params, P_BLOCK_SIZE) || (type != DTYPE_COUNT && is_low_bit(type));
    return needs_scales ? &affine_mode : modes[0];
}

bool width_changes_codes(const struct params *params, size_t width)
{
    bool pads_rows_of_bits = !read_mode(params, DTYPE_COUNT)->fit && width % 8;
    return pads_rows_of_bits || param_get(params, P_ROTATION_SEED) ||
           param_number(params, P_AXIS) == AXIS_ROWS;
}

/*
 * TensorFlow's default is meant for a range that its caller gives, and would turn small values into
 * zeros where the range comes from the data. Stored profiles have always had that default.
 */
static float read_minimum_range(const struct params *params)
{
    bool has_default = range_param(params) != PARAMS || params->inherited;
    if (!has_default && !param_get(params, P_ENSURE_MINIMUM_RANGE))
        return 0;
    return (float)param_number(params, P_ENSURE_MINIMUM_RANGE);
}

bool read_quantizer(const struct params *params, enum dtype type, struct quantizer *quantizer)
{
    if (param_get(params, P_T))
        type = (enum dtype)param_choice(params, P_T);
    if ((int)type >= CODE_TYPES)
        return REFUSE(MISSING_PARAMETER, P_T, "T is required: one of %s",
                      choices_of(&param_specs[P_T]).text);
    enum { MX_BLOCK_SIZE = 32 };
    const struct mode *mode = read_mode(params, type);
    *quantizer = (struct quantizer){
        .mode = mode,
        .type = type,
        .rounding = param_get(params, P_ROUND_MODE)
                        ? (enum rounding)param_choice(params, P_ROUND_MODE)
                        : mode->default_rounding,
        .narrow_range = param_flag(params, P_NARROW_RANGE),
        .ensure_minimum_range = read_minimum_range(params),
        .range_of_zeros = (float)param_number(params, P_ENSURE_MINIMUM_RANGE),
        .symmetric = param_flag(params, P_SYMMETRIC) || is_minifloat(type),
        .block_size = param_get(params, P_BLOCK_SIZE) || !mode->has_e8m0_scale
                          ? param_choice(params, P_BLOCK_SIZE)
                          : MX_BLOCK_SIZE,
        .scale_given = param_get(params, P_SCALE),
    };
    if (!check_mode(params, quantizer) || !check_rows(params, quantizer))
        return false;
    return check_range_order(params, P_MIN_RANGE, P_MAX_RANGE);
}

bool check_query(const struct params *params)
{
    /* The body may yet bring the scale that mode AFFINE needs, or override a profile's value. */
    bool is_decided = params->given & BIT(P_MODE) && params->given & BIT(P_T) &&
                      !(params->given & BIT(P_PROFILE)) &&
                      !modes[param_choice(params, P_MODE)]->has_scale;
    struct shape shape;
    struct quantizer quantizer;
    if (param_get(params, P_SHAPE) && !param_shape(params, &shape))
        return false;
    if (is_decided)
        return read_quantizer(params, DTYPE_COUNT, &quantizer);
    return check_range_order(params, P_MIN_RANGE, P_MAX_RANGE);
}
