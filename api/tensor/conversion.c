#include "api/tensor/conversion.h"

#include "api/params/profiles.h"
#include "engine/range.h"
#include "engine/values.h"

bool check_not_stopped(const struct engine *engine, struct error *error)
{
    return !engine_stopped(engine) ||
           fail(error, OVERLOADED, "the request was abandoned before it was done");
}

static bool check_sources(struct conversion *conversion, enum param first, enum param second)
{
    const struct params *params = conversion->params;
    const struct mode *mode = conversion->scheme.mode;
    conversion->grid_params[0] = first;
    conversion->grid_params[1] = second;
    /* A mode without ranges packs bits along the last axis, whatever `axis` says. */
    conversion->has_axis = param_get(params, P_AXIS) || mode->per_dimension || !mode->fit;
    conversion->axis = mode->fit ? (int)param_number(params, P_AXIS) : -1;
    for (size_t half = 0; half < 2; half++) {
        enum param id = conversion->grid_params[half];
        if (id == PARAMS || !param_get(params, id)) {
            conversion->grid_params[half] = PARAMS;
            conversion->from_data = mode->fit && !conversion->scheme.scale_given;
        } else if (!conversion->has_axis && param_floats(params, id).count != 1) {
            return fail_on(conversion->account->error, INVALID_PARAMETER, param_specs[id].name,
                           "%s has %zu values; give one number (with a decimal point, not a "
                           "comma), or give axis for one value per slice",
                           param_specs[id].name, param_floats(params, id).count);
        }
    }
    return true;
}

bool conversion_check_scheme(struct conversion *conversion, struct scheme scheme, enum param min,
                             enum param max)
{
    conversion->scheme = scheme;
    return check_sources(conversion, min, max) &&
           (min == PARAMS || check_range_order(conversion->params, min, max));
}

bool conversion_check(struct conversion *conversion, enum dtype implied_type)
{
    struct scheme *scheme = &conversion->scheme;
    if (!read_scheme(conversion->params, implied_type, scheme))
        return false;
    return scheme->scale_given ? check_sources(conversion, P_SCALE, P_ZERO_POINT)
                               : check_sources(conversion, P_MIN_RANGE, P_MAX_RANGE);
}

/* Copies a parameter to every slice. Without one, a zero point is 0. */
static void take_half(const struct conversion *conversion, size_t half, float *out)
{
    enum param id = conversion->grid_params[half];
    struct floats given =
        id == PARAMS ? (struct floats){&(float){0}, 1} : param_floats(conversion->params, id);
    for (size_t slice = 0; slice < conversion->grids.count; slice++)
        out[slice] = floats_for_slice(given, slice);
}

/* The two shapes may be matched from the front, or from the back as NumPy broadcasts. */
static bool lies_along_axis(const struct shape *shape, size_t count, const struct tensor *tensor)
{
    for (size_t d = 0; d < shape->rank; d++)
        if (shape->dims[d] == count &&
            (d == tensor->axis || shape->rank - d == tensor->shape.rank - tensor->axis))
            return true;
    return false;
}

static bool check_one_per_slice(const struct conversion *conversion, enum param id,
                                const struct tensor *tensor)
{
    size_t count = id == PARAMS ? 1 : param_floats(conversion->params, id).count;
    if (count == 1)
        return true;
    const char *name = param_specs[id].name;
    const struct shape *shape = param_floats_shape(conversion->params, id);
    if (count != tensor->layout.slices)
        return fail_on(conversion->account->error, SHAPE_MISMATCH, name,
                       "%s has %zu values, but axis %zu has %zu slices; give one value, or one "
                       "for each slice",
                       name, count, tensor->axis, tensor->layout.slices);
    /* A profile is tried out on a layout alone, with no shape to hold its own against. */
    return !shape || !tensor->shape.rank || lies_along_axis(shape, count, tensor) ||
           fail_on(conversion->account->error, SHAPE_MISMATCH, name,
                   "%s has shape %s, which does not lie along axis %zu of the input's %s; give a "
                   "flat list",
                   name, shape_text(shape).text, tensor->axis, shape_text(&tensor->shape).text);
}

static bool take_layout(struct conversion *conversion, const struct tensor *tensor)
{
    assert(conversion->scheme.mode); /* the check has passed */
    conversion->layout = tensor->layout;
    conversion->first_non_finite = NO_INDEX;
    return check_one_per_slice(conversion, conversion->grid_params[0], tensor) &&
           check_one_per_slice(conversion, conversion->grid_params[1], tensor);
}

bool conversion_start_unplanned(struct conversion *conversion, const struct tensor *tensor)
{
    if (!take_layout(conversion, tensor))
        return false;
    size_t slices = conversion->scheme.mode->fit ? conversion->layout.slices : 0;
    float *storage =
        buffer_extend(conversion->account, &conversion->grid_storage, 2 * slices * sizeof(float));
    if (!storage)
        return false;
    conversion->grids = (struct grids){slices, {storage}, {storage + slices}};
    if (conversion->from_data) {
        ranges_begin(conversion->grids);
    } else {
        take_half(conversion, 0, conversion->grids.mins);
        take_half(conversion, 1, conversion->grids.maxes);
    }
    return true;
}

/* Records the first value of a span that `non_finite` does not allow. */
static void note_non_finite(struct conversion *conversion, struct span span)
{
    if (conversion->first_non_finite == NO_INDEX &&
        param_choice(conversion->params, P_NON_FINITE) == NON_FINITE_ERROR)
        conversion->first_non_finite =
            first_non_finite(conversion->engine, span, conversion->from_data);
}

void conversion_observe(struct conversion *conversion, struct span span)
{
    if (!conversion->from_data ||
        ranges_add(conversion->grids, conversion->engine, conversion->layout, span))
        note_non_finite(conversion, span);
}

bool conversion_convert(struct conversion *conversion, struct span span)
{
    const struct plan *plan = &conversion->plan;
    assert(conversion->output.size == plan_output_bytes(plan, span.first));
    size_t bytes = plan_output_bytes(plan, span.first + span.count) - conversion->output.size;
    void *out = buffer_extend(conversion->account, &conversion->output, bytes);
    if (out && plan_run(plan, conversion->engine, span, out))
        note_non_finite(conversion, span);
    return out && check_not_stopped(conversion->engine, conversion->account->error);
}

bool conversion_check_values(const struct conversion *conversion)
{
    return conversion->first_non_finite == NO_INDEX ||
           fail(conversion->account->error, NON_FINITE_INPUT,
                "the input is NaN%s at position %zu; remove it, or pass non_finite=clamp to count "
                "NaN as 0 and saturate infinity",
                conversion->from_data ? " or infinite as a float32" : "",
                conversion->first_non_finite);
}

bool conversion_end_ranges(struct conversion *conversion, const struct tensor *tensor)
{
    assert(conversion->from_data);
    struct grids ranges = conversion->grids;
    bool min_given = conversion->grid_params[0] != PARAMS,
         max_given = conversion->grid_params[1] != PARAMS;
    const char *missing = !(conversion->params->accepted & BIT(P_MIN_RANGE)) ? NULL
                          : min_given                                        ? "max_range"
                                                                             : "min_range";
    if (!tensor->count)
        return fail_on(conversion->account->error, MISSING_PARAMETER, missing,
                       "the input is empty, so there is nothing to take a range from; send values, "
                       "or give both ends of the range");
    if (conversion->scheme.mode->per_dimension && tensor->count == ranges.count)
        return fail_on(conversion->account->error, MISSING_PARAMETER, missing,
                       "one value per slice gives no range in mode %s; send several vectors, or "
                       "give min_range and max_range or a profile",
                       conversion->scheme.mode->name);
    ranges_end(ranges);
    if (min_given)
        take_half(conversion, 0, ranges.mins);
    if (max_given)
        take_half(conversion, 1, ranges.maxes);
    /* A bound that was found never crosses one that was given. */
    for (size_t slice = 0; (min_given || max_given) && slice < ranges.count; slice++) {
        if (min_given)
            ranges.maxes[slice] = greater(ranges.maxes[slice], ranges.mins[slice]);
        else
            ranges.mins[slice] = lesser(ranges.mins[slice], ranges.maxes[slice]);
    }
    return true;
}

static float *fill_table(struct conversion *conversion, struct buffer *storage,
                         size_t (*fill)(const struct engine *, const struct scheme *, struct grids,
                                        float *))
{
    float *table = buffer_extend(conversion->account, storage,
                                 TABLE_FLOATS(conversion->grids.count) * sizeof(float));
    size_t slice =
        table ? fill(conversion->engine, &conversion->scheme, conversion->grids, table) : NO_INDEX;
    if (slice == NO_INDEX)
        return check_not_stopped(conversion->engine, conversion->account->error) ? table : NULL;
    struct grid grid = grid_of(conversion->grids, slice);
    bool is_scale = conversion->scheme.scale_given ||
                    (conversion->scheme.mode->has_scale && fill == table_for_dequantize);
    enum param id = conversion->grid_params[!conversion->scheme.scale_given];
    error_set(conversion->account->error, INVALID_PARAMETER,
              id == PARAMS ? NULL : param_specs[id].name,
              "the %s (%s, %s) of slice %zu would overflow float32 in mode %s; use a narrower "
              "range, or scale the values down",
              is_scale ? "scale and zero point" : "range", spelt(grid.min).text,
              spelt(grid.max).text, slice, conversion->scheme.mode->name);
    return NULL;
}

bool conversion_plan(struct conversion *conversion)
{
    const float *table = fill_table(conversion, &conversion->forward_table, table_for_quantize);
    conversion->plan = plan_for_quantize(&conversion->scheme, conversion->layout, table);
    return table;
}

const float *conversion_invert(struct conversion *conversion)
{
    return fill_table(conversion, &conversion->backward_table, table_for_dequantize);
}

bool conversion_reverse(struct conversion *conversion)
{
    conversion->plan =
        plan_for_floats(FORM_LINEAR, conversion->layout, conversion_invert(conversion));
    return conversion->plan.table;
}

void conversion_trim(struct conversion *conversion)
{
    buffer_free(conversion->account, &conversion->forward_table);
    buffer_free(conversion->account, &conversion->backward_table);
    conversion->plan.table = NULL;
}

bool conversion_start(struct conversion *conversion, const struct tensor *tensor)
{
    if (!profile_fits(conversion->params, tensor->layout.slices))
        return conversion_start_unplanned(conversion, tensor) &&
               (conversion->from_data || conversion_plan(conversion));
    const struct profile *profile = conversion->params->profile;
    conversion->grids = profile->grids;
    conversion->plan = plan_for_quantize(&conversion->scheme, tensor->layout, profile->table);
    return take_layout(conversion, tensor);
}

bool conversion_finish(struct conversion *conversion, const struct tensor *tensor)
{
    return !conversion->from_data ||
           (conversion_end_ranges(conversion, tensor) && conversion_plan(conversion));
}
