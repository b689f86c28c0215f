#include "api/tensor/conversion.h"

#include "api/params/profile.h"
#include "api/tensor/given_grids.h"
#include "engine/blocks.h"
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
    conversion->has_axis = param_get(params, P_AXIS) || mode->per_dimension || !mode->fit ||
                           conversion->scheme.block_size;
    conversion->axis = mode->fit ? (int)param_number(params, P_AXIS) : -1;
    for (size_t half = 0; half < 2; half++) {
        enum param id = conversion->grid_params[half];
        if (id == PARAMS || (!param_get(params, id) && !param_floats(params, id).count)) {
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

struct shape conversion_grid_shape(const struct conversion *conversion, const struct tensor *tensor)
{
    if (!conversion->scheme.block_size)
        return (struct shape){conversion->has_axis, {tensor->layout.slices}};
    struct shape blocks = tensor->shape;
    blocks.dims[tensor->axis] = divide_up(blocks.dims[tensor->axis], conversion->scheme.block_size);
    return blocks;
}

static bool take_layout(struct conversion *conversion, const struct tensor *tensor)
{
    assert(conversion->scheme.mode); /* the check has passed */
    conversion->layout = tensor->layout;
    conversion->first_non_finite = NO_INDEX;
    for (size_t half = 0; half < 2; half++) {
        enum param id = conversion->grid_params[half];
        struct shape blocks;
        if (conversion->scheme.block_size)
            blocks = conversion_grid_shape(conversion, tensor);
        if (!(conversion->scheme.block_size ? check_one_per_block(conversion->params, id, &blocks)
                                            : check_one_per_slice(conversion->params, id, tensor)))
            return false;
    }
    return true;
}

/* Keeps the grids that there are. */
static bool grow_grids(struct conversion *conversion, size_t count)
{
    for (struct buffer *half = conversion->halves; half < conversion->halves + 2; half++)
        if (!buffer_extend(conversion->account, half, count * sizeof(float) - half->size))
            return false;
    conversion->grids = (struct grids){count,
                                       {BUFFER_ITEMS(&conversion->halves[0], float)},
                                       {BUFFER_ITEMS(&conversion->halves[1], float)}};
    return true;
}

static void take_half(const struct conversion *conversion, size_t half, float *out)
{
    copy_given(conversion->params, conversion->grid_params[half], out, conversion->grids.count);
}

bool conversion_start_unplanned(struct conversion *conversion, const struct tensor *tensor)
{
    const struct scheme *scheme = &conversion->scheme;
    size_t count = !scheme->mode->fit || derives_blocks(conversion) ? 0
                   : scheme->block_size ? blocks_within(tensor->layout, scheme->block_size,
                                                        shape_count(&tensor->shape, 0))
                                        : tensor->layout.slices;
    if (!take_layout(conversion, tensor) || !grow_grids(conversion, count))
        return false;
    struct grids grids = conversion->grids;
    if (conversion->from_data) {
        ranges_begin(grids);
        return true;
    }
    take_half(conversion, 0, grids.mins);
    take_half(conversion, 1, grids.maxes);
    for (size_t i = 0; scheme->mode->has_e8m0_scale && i < count; i++)
        grids.scales[i] = e8m0_value((uint32_t)grids.scales[i]);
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

static void *extend_output(struct conversion *conversion, struct span span)
{
    const struct plan *plan = &conversion->plan;
    assert(conversion->output.size == plan_output_bytes(plan, span.first));
    return buffer_extend(conversion->account, &conversion->output,
                         plan_output_bytes(plan, span.first + span.count) -
                             conversion->output.size);
}

static bool convert_stripes(void *context, struct span span)
{
    struct conversion *conversion = context;
    void *out = extend_output(conversion, span);
    if (!out ||
        !grow_grids(conversion, blocks_within(conversion->layout, conversion->scheme.block_size,
                                              span.first + span.count)))
        return false;
    plan_use_grids(&conversion->plan, conversion->grids);
    struct block_outcome outcome = quantize_blocks(
        &conversion->scheme, &conversion->plan, conversion->grids, conversion->engine, span, out);
    if (outcome.met_non_finite)
        note_non_finite(conversion, span);
    return !outcome.overflows ||
           fail(conversion->account->error, INVALID_PARAMETER,
                "the range of a block would overflow float32; scale the values down");
}

bool conversion_observe(struct conversion *conversion, struct span span)
{
    if (derives_blocks(conversion))
        return conversion_convert(conversion, span);
    if (!conversion->from_data ||
        ranges_add(conversion->grids, conversion->engine, conversion->layout, span))
        note_non_finite(conversion, span);
    return true;
}

bool conversion_convert(struct conversion *conversion, struct span span)
{
    if (derives_blocks(conversion))
        return gather_add(&conversion->stripes, span, conversion);
    void *out = extend_output(conversion, span);
    if (out && plan_run(&conversion->plan, conversion->engine, span, out))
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

/*
 * With an axis, each value of a flat list is a slice, and would get the highest or lowest code.
 * quantize_and_dequantize has no T, and stays as TensorFlow has it.
 */
static bool check_slices_have_ranges(const struct conversion *conversion,
                                     const struct tensor *tensor)
{
    if (!conversion->has_axis || tensor->shape.rank != 1 || tensor->count == 1 ||
        !(conversion->params->accepted & BIT(P_T)))
        return true;
    return fail_on(conversion->account->error, INVALID_PARAMETER, "axis",
                   "the input is one flat list, so with axis each of its %zu values would get a "
                   "range of its own, and the codes would keep only their signs. For one vector, "
                   "leave out axis, or add shape=1,-1 beside axis=0; for several, give "
                   "shape=-1,WIDTH",
                   tensor->count);
}

/* Unsigned codes in a mode with no offset start at 0, whatever the range is. */
static bool check_ranges_can_be_covered(const struct conversion *conversion)
{
    const struct scheme *scheme = &conversion->scheme;
    bool is_min_given = conversion->grid_params[0] != PARAMS;
    if (!scheme->mode->has_no_offset || lowest_code(scheme) < 0 || is_min_given)
        return true;
    for (size_t slice = 0; slice < conversion->grids.count; slice++)
        if (conversion->grids.mins[slice] < 0)
            return fail_on(
                conversion->account->error, INVALID_PARAMETER, "T",
                "the input goes down to %s, but %s in mode %s has no code below 0; use "
                "T=%s or mode=MIN_COMBINED, or give min_range=0 to make negative values 0",
                spelt(conversion->grids.mins[slice]).text, dtypes[scheme->type].code_name,
                scheme->mode->name, scheme->type == DTYPE_UINT8 ? "qint8" : "qint16");
    return true;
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
    if (!check_slices_have_ranges(conversion, tensor))
        return false;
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
    error_set(
        conversion->account->error, INVALID_PARAMETER, id == PARAMS ? NULL : param_specs[id].name,
        "the %s (%s, %s) of %s %zu would overflow float32 in mode %s; use a narrower "
        "range, or scale the values down",
        is_scale ? "scale and zero point" : "range", spelt(grid.min).text, spelt(grid.max).text,
        conversion->scheme.block_size ? "block" : "slice", slice, conversion->scheme.mode->name);
    return NULL;
}

/* Blocks have a scale and a zero point as they stand, and share the other coefficients. */
static bool plan_blocks(struct conversion *conversion)
{
    float *table = buffer_extend(conversion->account, &conversion->forward_table,
                                 TABLE_FLOATS(1) * sizeof(float));
    if (!table)
        return false;
    column_for_quantize(&conversion->scheme, (struct grids){1, {&(float){1}}, {&(float){0}}}, 0,
                        table);
    conversion->plan = plan_for_quantize(&conversion->scheme, conversion->layout, table, 1);
    plan_use_grids(&conversion->plan, conversion->grids);
    conversion->stripes = (struct gather){conversion->account, conversion->layout,
                                          conversion->scheme.block_size, .take = convert_stripes};
    return true;
}

bool conversion_plan(struct conversion *conversion)
{
    if (conversion->scheme.block_size)
        return plan_blocks(conversion);
    const float *table = fill_table(conversion, &conversion->forward_table, table_for_quantize);
    conversion->plan =
        plan_for_quantize(&conversion->scheme, conversion->layout, table, conversion->grids.count);
    return table;
}

bool conversion_round_trip(struct conversion *conversion, struct round_trip *trip)
{
    const float *table = fill_table(conversion, &conversion->backward_table, table_for_dequantize);
    *trip = round_trip_of(&conversion->scheme, conversion->plan, table, conversion->grids.count);
    return table;
}

bool conversion_covered_ranges(struct conversion *conversion, struct grids *covered)
{
    if (profile_fits(conversion->params, conversion->layout.slices)) {
        *covered = conversion->params->profile->covered;
        return true;
    }
    size_t count = conversion->grids.count;
    float *ends =
        buffer_extend(conversion->account, &conversion->covered_ranges, 2 * count * sizeof(float));
    if (!ends)
        return false;
    *covered = (struct grids){count, {ends}, {ends + count}};
    find_covered_ranges(&conversion->scheme, conversion->grids, *covered);
    return true;
}

bool conversion_reverse(struct conversion *conversion)
{
    const float *table = fill_table(conversion, &conversion->backward_table, table_for_dequantize);
    conversion->plan = plan_for_floats(FORM_LINEAR, &conversion->scheme, conversion->layout, table,
                                       conversion->grids.count);
    return table;
}

void conversion_trim(struct conversion *conversion)
{
    buffer_free(conversion->account, &conversion->forward_table);
    buffer_free(conversion->account, &conversion->backward_table);
    buffer_free(conversion->account, &conversion->covered_ranges);
    buffer_free(conversion->account, &conversion->stripes.storage);
    conversion->plan = (struct plan){0};
}

bool conversion_start(struct conversion *conversion, const struct tensor *tensor)
{
    if (!profile_fits(conversion->params, tensor->layout.slices))
        return conversion_start_unplanned(conversion, tensor) &&
               ((conversion->from_data && !derives_blocks(conversion)) ||
                conversion_plan(conversion));
    const struct profile *profile = conversion->params->profile;
    conversion->grids = profile->grids;
    conversion->plan = plan_for_quantize(&conversion->scheme, tensor->layout, profile->table,
                                         profile->grids.count);
    return take_layout(conversion, tensor);
}

bool conversion_finish(struct conversion *conversion, const struct tensor *tensor)
{
    if (derives_blocks(conversion))
        return gather_end(&conversion->stripes, conversion) &&
               conversion_check_values(conversion) &&
               check_not_stopped(conversion->engine, conversion->account->error);
    if (!conversion->from_data)
        return true;
    return conversion_end_ranges(conversion, tensor) && check_ranges_can_be_covered(conversion) &&
           conversion_plan(conversion);
}
