#include "api/tensor/given_grids.h"

#define ROWS_ADVICE ". For a profile that fits any number of vectors, calibrate with axis=rows"

/* The two shapes may be matched from the front, or from the back as NumPy broadcasts. */
static bool lies_along_axis(const struct shape *shape, size_t count, const struct tensor *tensor)
{
    for (size_t d = 0; d < shape->rank; d++)
        if (shape->dims[d] == count &&
            (d == tensor->axis || shape->rank - d == tensor->shape.rank - tensor->axis))
            return true;
    return false;
}

bool check_one_per_slice(const struct params *params, enum param id, const struct tensor *tensor)
{
    size_t count = param_floats(params, id).count;
    if (count == 1)
        return true;
    const char *name = param_specs[id].name;
    const struct shape *shape = param_floats_shape(params, id);
    if (count != tensor->layout.slices && param_number(params, P_AXIS) == AXIS_ROWS)
        return fail_on(params->account->error, SHAPE_MISMATCH, name,
                       "%s has %zu values, but the input has %zu rows; give one value, or one for "
                       "each row",
                       name, count, tensor->layout.slices);
    if (count != tensor->layout.slices)
        return fail_on(params->account->error, SHAPE_MISMATCH, name,
                       "%s has %zu values, but axis %zu has %zu slices; give one value, or one "
                       "for each slice%s",
                       name, count, tensor->axis, tensor->layout.slices,
                       tensor->axis + 1 < tensor->shape.rank ? ROWS_ADVICE : "");
    /* When a profile is loaded there is only a layout, and no tensor shape to compare with. */
    if (shape && tensor->shape.rank && !lies_along_axis(shape, count, tensor))
        return fail_on(
            params->account->error, SHAPE_MISMATCH, name,
            "%s has shape %s, which does not lie along axis %zu of the input's %s; give a "
            "flat list",
            name, shape_text(shape).text, tensor->axis, shape_text(&tensor->shape).text);
    return true;
}

bool check_one_per_block(const struct params *params, enum param id, const struct shape *blocks)
{
    size_t count = param_floats(params, id).count;
    if (count == 1)
        return true;
    const struct shape *shape = count ? param_floats_shape(params, id) : NULL;
    bool fits = shape ? shape->rank == blocks->rank &&
                            !memcmp(shape->dims, blocks->dims, shape->rank * sizeof *shape->dims)
                      : count == shape_count(blocks, 0);
    if (!fits)
        return fail_on(params->account->error, SHAPE_MISMATCH, param_specs[id].name,
                       "%s has shape %s, but the blocks have %s; give that shape, or a flat "
                       "list of as many values",
                       param_specs[id].name,
                       shape_text(shape ? shape : &(struct shape){1, {count}}).text,
                       shape_text(blocks).text);
    return true;
}

void copy_given(const struct params *params, enum param id, float *out, size_t count)
{
    struct floats given = id == PARAMS ? (struct floats){&(float){0}, 1} : param_floats(params, id);
    for (size_t i = 0; i < count; i++)
        out[i] = floats_for_slice(given, i);
}
