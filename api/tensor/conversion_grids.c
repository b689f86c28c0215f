#include "api/tensor/conversion_grids.h"

#include "api/tensor/given_grids.h"
#include "engine/blocks.h"
#include "engine/range.h"

/* The parameter if it is given or has a default, and else PARAMS. */
static enum param if_given(const struct params *params, enum param id)
{
    if (id == PARAMS)
        return PARAMS;
    return param_get(params, id) || param_floats(params, id).count ? id : PARAMS;
}

static bool check_one_without_axis(const struct conversion *conversion, enum param id)
{
    if (id == PARAMS || conversion->has_axis || param_floats(conversion->params, id).count == 1)
        return true;
    return fail_on(conversion->account->error, INVALID_PARAMETER, param_specs[id].name,
                   "%s has %zu values; give one number (with a decimal point, not a comma), or "
                   "give axis for one value per slice",
                   param_specs[id].name, param_floats(conversion->params, id).count);
}

/* The parameters that may give the grids, each of them PARAMS if it does not. */
struct grid_params {
    enum param ids[4];
};

static struct grid_params grid_params(const struct conversion *conversion)
{
    bool has_scale = conversion->quantizer.scale_given;
    return (struct grid_params){{conversion->min_param, conversion->max_param,
                                 has_scale ? P_SCALE : PARAMS,
                                 has_scale ? if_given(conversion->params, P_ZERO_POINT) : PARAMS}};
}

bool conversion_check_grids(struct conversion *conversion, enum param min, enum param max)
{
    const struct params *params = conversion->params;
    const struct quantizer *quantizer = &conversion->quantizer;
    const struct mode *mode = quantizer->mode;
    /* A mode without ranges packs bits along the last axis, whatever `axis` says. */
    conversion->has_axis =
        param_get(params, P_AXIS) || mode->per_dimension || !mode->fit || quantizer->block_size;
    conversion->axis = mode->fit ? (int)param_number(params, P_AXIS) : -1;
    conversion->first_non_finite = NO_INDEX;
    conversion->min_param = if_given(params, min);
    conversion->max_param = if_given(params, max);
    conversion->from_data = mode->fit && !quantizer->scale_given &&
                            (conversion->min_param == PARAMS || conversion->max_param == PARAMS);
    struct grid_params given = grid_params(conversion);
    for (size_t i = 0; i < COUNT_OF(given.ids); i++)
        if (!check_one_without_axis(conversion, given.ids[i]))
            return false;
    return true;
}

struct shape conversion_grid_shape(const struct conversion *conversion, const struct tensor *tensor)
{
    if (conversion->axis == AXIS_ROWS)
        return (struct shape){1, {shape_rows(&tensor->shape)}};
    if (!conversion->quantizer.block_size)
        return (struct shape){conversion->has_axis, {tensor->layout.slices}};
    struct shape blocks = tensor->shape;
    blocks.dims[tensor->axis] =
        divide_up(blocks.dims[tensor->axis], conversion->quantizer.block_size);
    return blocks;
}

bool conversion_take_layout(struct conversion *conversion, const struct tensor *tensor)
{
    assert(conversion->quantizer.mode); /* the check has passed */
    conversion->layout = tensor->layout;
    struct grid_params given = grid_params(conversion);
    for (size_t i = 0; i < COUNT_OF(given.ids); i++) {
        if (given.ids[i] == PARAMS)
            continue;
        if (conversion->quantizer.block_size) {
            struct shape blocks = conversion_grid_shape(conversion, tensor);
            if (!check_one_per_block(conversion->params, given.ids[i], &blocks))
                return false;
        } else if (!check_one_per_slice(conversion->params, given.ids[i], tensor)) {
            return false;
        }
    }
    return true;
}

/* Grows an array of the grids to `count`, keeping what is set already. */
static bool grow(struct conversion *conversion, struct buffer *storage, size_t count, float **array)
{
    if (!buffer_extend(conversion->account, storage, count * sizeof(float) - storage->size))
        return false;
    *array = BUFFER_ITEMS(storage, float);
    conversion->grids.count = count;
    return true;
}

bool conversion_grow_scales(struct conversion *conversion, size_t count)
{
    struct grids *grids = &conversion->grids;
    if (!grow(conversion, &conversion->scale_storage, count, &grids->scales))
        return false;
    return grow(conversion, &conversion->zero_point_storage, count, &grids->zero_points);
}

bool conversion_grow_ranges(struct conversion *conversion, size_t count)
{
    struct grids *grids = &conversion->grids;
    if (!grow(conversion, &conversion->min_storage, count, &grids->mins))
        return false;
    return grow(conversion, &conversion->max_storage, count, &grids->maxes);
}

static bool start_scales(struct conversion *conversion, size_t count)
{
    const struct params *params = conversion->params;
    if (!conversion_grow_scales(conversion, count))
        return false;
    float *scales = conversion->grids.scales;
    copy_given(params, if_given(params, P_SCALE), scales, count);
    copy_given(params, if_given(params, P_ZERO_POINT), conversion->grids.zero_points, count);
    if (conversion->quantizer.mode->has_e8m0_scale)
        for (size_t i = 0; i < count; i++)
            scales[i] = e8m0_value((uint32_t)scales[i]);
    return true;
}

static bool start_ranges(struct conversion *conversion, size_t count)
{
    struct grids *grids = &conversion->grids;
    if (!conversion_grow_ranges(conversion, count))
        return false;
    if (conversion->from_data) {
        ranges_begin(ranges_of(*grids));
    } else {
        copy_given(conversion->params, conversion->min_param, grids->mins, count);
        copy_given(conversion->params, conversion->max_param, grids->maxes, count);
    }
    return true;
}

bool conversion_start_unplanned(struct conversion *conversion, const struct tensor *tensor)
{
    const struct quantizer *quantizer = &conversion->quantizer;
    if (!conversion_take_layout(conversion, tensor))
        return false;
    if (!quantizer->mode->fit)
        return true;
    size_t count = tensor->layout.slices;
    if (derives_grids(conversion)) /* they are added as the values come */
        count = 0;
    else if (quantizer->block_size)
        count =
            blocks_within(tensor->layout, quantizer->block_size, shape_count(&tensor->shape, 0));
    if (quantizer->mode->has_scale && !start_scales(conversion, count))
        return false;
    if (quantizer->scale_given || quantizer->block_size)
        return true;
    return start_ranges(conversion, count);
}

void conversion_refuse_overflow(const struct conversion *conversion, size_t slice, bool is_by_scale)
{
    const struct quantizer *quantizer = &conversion->quantizer;
    struct grid grid = grid_of(conversion->grids, slice);
    enum param id = quantizer->scale_given ? P_SCALE : conversion->max_param;
    error_set(
        conversion->account->error, INVALID_PARAMETER, id == PARAMS ? NULL : param_specs[id].name,
        "the %s (%s, %s) of %s %zu would overflow float32 in mode %s; use a narrower range, or "
        "scale the values down",
        is_by_scale ? "scale and zero point" : "range",
        spelt(is_by_scale ? grid.scale : grid.min).text,
        spelt(is_by_scale ? grid.zero_point : grid.max).text,
        quantizer->block_size ? "block" : "slice", slice, quantizer->mode->name);
}

bool conversion_check_covered(const struct conversion *conversion, float least)
{
    const struct quantizer *quantizer = &conversion->quantizer;
    bool is_min_given = conversion->min_param != PARAMS;
    if (least >= 0 || !quantizer->mode->has_no_offset || lowest_code(quantizer) < 0 || is_min_given)
        return true;
    return fail_on(conversion->account->error, INVALID_PARAMETER, "T",
                   "the input goes down to %s, but %s in mode %s has no code below 0; use "
                   "T=%s or mode=MIN_COMBINED%s",
                   spelt(least).text, dtypes[quantizer->type].code_name, quantizer->mode->name,
                   quantizer->type == DTYPE_UINT8 ? "qint8" : "qint16",
                   conversion->params->accepted & BIT(P_MIN_RANGE)
                       ? ", or give min_range=0 to make negative values 0"
                       : "");
}

/*
 * With an axis, each value of a flat list is a slice, and would get the highest or lowest code.
 * quantize_and_dequantize has no T, and stays as TensorFlow has it.
 */
static bool check_slices_have_ranges(const struct conversion *conversion,
                                     const struct tensor *tensor)
{
    bool has_slices = conversion->has_axis && conversion->axis != AXIS_ROWS;
    if (!has_slices || tensor->shape.rank != 1 || tensor->count == 1 ||
        !(conversion->params->accepted & BIT(P_T)))
        return true;
    return fail_on(conversion->account->error, INVALID_PARAMETER, "axis",
                   "the input is one flat list, so with axis each of its %zu values would get a "
                   "range of its own, and the codes would keep only their signs. For one vector, "
                   "leave out axis, or use axis=rows; for several, give "
                   "shape=-1,WIDTH",
                   tensor->count);
}

bool conversion_refuse_empty(const struct conversion *conversion, const char *missing)
{
    return fail_on(conversion->account->error, MISSING_PARAMETER, missing,
                   "the input is empty, so there is nothing to take a range from; send values, "
                   "or give both ends of the range");
}

bool conversion_end_ranges(struct conversion *conversion, const struct tensor *tensor)
{
    assert(conversion->from_data);
    struct ranges ranges = ranges_of(conversion->grids);
    bool min_given = conversion->min_param != PARAMS, max_given = conversion->max_param != PARAMS;
    const char *missing = NULL;
    if (conversion->params->accepted & BIT(P_MIN_RANGE))
        missing = min_given ? "max_range" : "min_range";
    if (!tensor->count)
        return conversion_refuse_empty(conversion, missing);
    if (conversion->quantizer.mode->per_dimension && tensor->count == ranges.count)
        return fail_on(conversion->account->error, MISSING_PARAMETER, missing,
                       "one value per slice gives no range in mode %s; send several vectors, or "
                       "give min_range and max_range or a profile",
                       conversion->quantizer.mode->name);
    if (!check_slices_have_ranges(conversion, tensor))
        return false;
    ranges_end(ranges);
    /* A bound that was found never crosses one that was given. */
    if (min_given) {
        copy_given(conversion->params, conversion->min_param, ranges.mins, ranges.count);
        for (size_t slice = 0; slice < ranges.count; slice++)
            ranges.maxes[slice] = greater(ranges.maxes[slice], ranges.mins[slice]);
    }
    if (max_given) {
        copy_given(conversion->params, conversion->max_param, ranges.maxes, ranges.count);
        for (size_t slice = 0; slice < ranges.count; slice++)
            ranges.mins[slice] = lesser(ranges.mins[slice], ranges.maxes[slice]);
    }
    for (size_t slice = 0; slice < ranges.count; slice++)
        if (!conversion_check_covered(conversion, ranges.mins[slice]))
            return false;
    return true;
}
