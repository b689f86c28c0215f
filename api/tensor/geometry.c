#include "api/tensor/geometry.h"

#include "api/params/quantizer.h"

/*
 * The width that the rows must have, or 0. Dequantize inherits no `dimensions`, and a profile may
 * have only its `input_mean`. Either still tells a flat batch, whose codes would come out wrong.
 */
static size_t wanted_width(const struct params *params, const struct shape *shape)
{
    if (param_get(params, P_DIMENSIONS) || !params->inherited || shape->rank != 1)
        return param_choice(params, P_DIMENSIONS);
    size_t width = param_choice(params->inherited, P_DIMENSIONS);
    if (!width)
        width = param_row(params->inherited, P_INPUT_MEAN).width;
    bool is_flat_batch = width && shape->dims[0] % width == 0;
    return is_flat_batch && width_changes_codes(params, width) ? width : 0;
}

/* An empty list does not say how wide its rows would be, so this takes what the parameters fit. */
static void shape_empty_batch(struct shape *shape, const struct params *params)
{
    size_t width = max_size(wanted_width(params, shape), param_row(params, P_OFFSET).width);
    double axis = param_number(params, P_AXIS);
    bool is_by_column = axis == -1 && !param_get(params, P_BLOCK_SIZE);
    for (enum param id = 0; id < PARAMS && is_by_column && !width; id++)
        if (param_specs[id].kind == KIND_PER_SLICE && id != P_INPUT_MEAN &&
            param_floats(params, id).count > 1)
            width = param_floats(params, id).count;
    if (width || axis == AXIS_ROWS)
        *shape = (struct shape){2, {0, width}};
}

static bool check_width(const struct tensor *tensor, const struct params *params)
{
    size_t wanted = wanted_width(params, &tensor->shape), width = shape_width(&tensor->shape);
    size_t offsets = param_row(params, P_OFFSET).width;
    if (width == UNKNOWN_DIM)
        return true;
    if (wanted && width != wanted)
        return fail_on(
            params->account->error, SHAPE_MISMATCH, "dimensions",
            "dimensions is %zu, but the input's rows have %zu values; send vectors of the "
            "model that it is for, or give shape=-1,%zu if these are several%s",
            wanted, width, wanted,
            wanted == 4 * width ? ". If they came as base64 of int8, ask for floats" : "");
    bool has_no_rows = tensor->shape.rank > 1 && !tensor->shape.dims[0];
    if (offsets && width != offsets && !has_no_rows)
        return fail_on(params->account->error, SHAPE_MISMATCH, "offset",
                       "offset has %zu values, but the input's rows have %zu; send vectors of the "
                       "model that it is for, or give shape=-1,%zu if these are several",
                       offsets, width, offsets);
    return true;
}

/* Two packed codes share a byte, so the last of an even count may be padding. */
static bool fit_shape(struct shape *shape, size_t count, bool is_packed)
{
    if (shape_fit(shape, count))
        return true;
    if (!is_packed || !count || count % 2)
        return false;
    return shape_fit(shape, count - 1);
}

bool find_shape(struct tensor *tensor, const struct params *params, const struct shape *body_shape,
                size_t count, bool is_packed)
{
    struct shape *shape = &tensor->shape;
    if (!param_get(params, P_SHAPE))
        *shape = *body_shape;
    else if (!param_shape(params, shape))
        return false;
    if (count != UNKNOWN_DIM && !fit_shape(shape, count, is_packed))
        return fail_on(
            params->account->error, SHAPE_MISMATCH, "shape",
            "shape %s does not fit the body's %zu values; its entries must multiply to that count",
            shape_text(shape).text, count);
    if (shape->rank && shape->rank <= 2 && !shape->dims[0] && !shape_width(shape))
        shape_empty_batch(shape, params);
    return check_width(tensor, params);
}

/* The consumer can start when the dimensions from this one on are known. */
static size_t first_dim_needed(const struct tensor *tensor, const struct consumer_needs *needs)
{
    size_t rank = tensor->shape.rank;
    bool needs_width = (needs->rotates && rank) || (needs->wants_width && rank > 1);
    size_t for_rows = needs_width ? rank - 1 : rank;
    if (!needs->has_axis)
        return for_rows;
    if (needs->axis == AXIS_ROWS)
        return needs->derives_grids ? rank - 1 : 0;
    if (needs->derives_grids)
        return min_size(tensor->axis ? tensor->axis : 1, for_rows);
    return needs->block_size ? 0 : tensor->axis;
}

static struct layout layout_of(const struct tensor *tensor, const struct consumer_needs *needs)
{
    const struct shape *shape = &tensor->shape;
    if (needs->axis == AXIS_ROWS)
        return (struct layout){needs->derives_grids ? SIZE_MAX : shape_rows(shape),
                               shape_width(shape)};
    return (struct layout){shape->dims[tensor->axis], shape_count(shape, tensor->axis + 1)};
}

bool find_layout(struct tensor *tensor, const struct consumer_needs *needs, bool *is_found,
                 struct error *error)
{
    int rank = (int)tensor->shape.rank, axis = needs->axis == AXIS_ROWS ? 0 : needs->axis;
    if (needs->has_axis && !rank)
        return fail_on(error, INVALID_PARAMETER, "axis",
                       "the input is a scalar, which has no axis to work along; send a list");
    if (needs->has_axis && (axis < -rank || axis >= rank))
        return fail_on(error, INVALID_PARAMETER, "axis",
                       "axis is %d, but the input has shape %s, so it must be from %d to %d", axis,
                       shape_text(&tensor->shape).text, -rank, rank - 1);
    if (axis < 0)
        axis += rank;
    tensor->axis = needs->has_axis ? (size_t)axis : 0;
    tensor->layout = WHOLE_TENSOR;
    *is_found = shape_count(&tensor->shape, first_dim_needed(tensor, needs)) != UNKNOWN_DIM;
    if (*is_found && needs->has_axis)
        tensor->layout = layout_of(tensor, needs);
    return true;
}

size_t grids_at_start(const struct tensor *tensor, const struct consumer_needs *needs)
{
    if (needs->derives_grids)
        return 0;
    if (!needs->block_size)
        return tensor->layout.slices;
    return blocks_within(tensor->layout, needs->block_size, shape_count(&tensor->shape, 0));
}
