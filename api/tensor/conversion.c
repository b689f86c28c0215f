#include "api/tensor/conversion.h"

#include "api/params/profile.h"
#include "api/tensor/given_grids.h"
#include "engine/blocks.h"
#include "engine/range.h"
#include "engine/rows.h"
#include "engine/values.h"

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

/* Finds the axis, and which parts of the grids are given. */
static bool check_grids(struct conversion *conversion, enum param min, enum param max)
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

bool conversion_check_quantizer(struct conversion *conversion, struct quantizer quantizer,
                                enum param min, enum param max)
{
    conversion->quantizer = quantizer;
    if (!check_grids(conversion, min, max))
        return false;
    if (min == PARAMS)
        return true;
    return check_range_order(conversion->params, min, max);
}

bool conversion_check(struct conversion *conversion, enum dtype implied_type)
{
    if (!read_quantizer(conversion->params, implied_type, &conversion->quantizer))
        return false;
    return check_grids(conversion, P_MIN_RANGE, P_MAX_RANGE);
}

void conversion_stream_rows(struct conversion *conversion)
{
    conversion->streams_rows = conversion->axis == AXIS_ROWS && !has_given_grids(conversion);
}

void conversion_drop_axis(struct conversion *conversion)
{
    conversion->has_axis = false;
    conversion->axis = -1;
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

static bool take_layout(struct conversion *conversion, const struct tensor *tensor)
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

static bool grow_scales(struct conversion *conversion, size_t count)
{
    struct grids *grids = &conversion->grids;
    if (!grow(conversion, &conversion->scale_storage, count, &grids->scales))
        return false;
    return grow(conversion, &conversion->zero_point_storage, count, &grids->zero_points);
}

static bool grow_ranges(struct conversion *conversion, size_t count)
{
    struct grids *grids = &conversion->grids;
    if (!grow(conversion, &conversion->min_storage, count, &grids->mins))
        return false;
    return grow(conversion, &conversion->max_storage, count, &grids->maxes);
}

static bool start_scales(struct conversion *conversion, size_t count)
{
    const struct params *params = conversion->params;
    if (!grow_scales(conversion, count))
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
    if (!grow_ranges(conversion, count))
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
    if (!take_layout(conversion, tensor))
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

static bool convert_block_rows(void *context, struct span span)
{
    struct conversion *conversion = context;
    void *out = extend_output(conversion, span);
    if (!out)
        return false;
    size_t blocks = blocks_within(conversion->layout, conversion->quantizer.block_size,
                                  span.first + span.count);
    if (!grow_scales(conversion, blocks))
        return false;
    plan_use_grids(&conversion->plan, conversion->grids);
    struct block_outcome outcome =
        quantize_blocks(&conversion->quantizer, &conversion->plan, conversion->grids,
                        conversion->engine, span, out);
    if (outcome.met_non_finite)
        note_non_finite(conversion, span);
    if (outcome.overflows)
        return fail(conversion->account->error, INVALID_PARAMETER,
                    "the range of a block would overflow float32; scale the values down");
    return true;
}

static void refuse_overflow(const struct conversion *conversion, size_t slice, bool is_by_scale)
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

/* Unsigned codes in a mode with no offset start at 0, whatever the range is. */
static bool check_can_be_covered(const struct conversion *conversion, float least)
{
    const struct quantizer *quantizer = &conversion->quantizer;
    bool is_min_given = conversion->min_param != PARAMS;
    if (least >= 0 || !quantizer->mode->has_no_offset || lowest_code(quantizer) < 0 || is_min_given)
        return true;
    return fail_on(conversion->account->error, INVALID_PARAMETER, "T",
                   "the input goes down to %s, but %s in mode %s has no code below 0; use "
                   "T=%s or mode=MIN_COMBINED, or give min_range=0 to make negative values 0",
                   spelt(least).text, dtypes[quantizer->type].code_name, quantizer->mode->name,
                   quantizer->type == DTYPE_UINT8 ? "qint8" : "qint16");
}

static bool convert_rows(void *context, struct span span)
{
    struct conversion *conversion = context;
    size_t width = conversion->layout.inner, rows = (span.first + span.count) / width;
    void *out = extend_output(conversion, span);
    if (!out || !grow_ranges(conversion, rows))
        return false;
    if (conversion->quantizer.mode->has_scale && !grow_scales(conversion, rows))
        return false;
    struct rows_outcome outcome = quantize_rows(&conversion->quantizer, width, conversion->grids,
                                                conversion->engine, span, out);
    if (outcome.met_non_finite)
        note_non_finite(conversion, span);
    if (outcome.overflow != NO_INDEX) {
        refuse_overflow(conversion, outcome.overflow, false);
        return false;
    }
    return check_can_be_covered(conversion, outcome.least);
}

bool conversion_observe(struct conversion *conversion, struct span span)
{
    if (derives_grids(conversion))
        return conversion_convert(conversion, span);
    bool may_have_non_finite = true;
    if (conversion->from_data)
        may_have_non_finite =
            ranges_add(ranges_of(conversion->grids), conversion->engine, conversion->layout, span);
    if (may_have_non_finite)
        note_non_finite(conversion, span);
    return true;
}

bool conversion_convert(struct conversion *conversion, struct span span)
{
    if (derives_grids(conversion))
        return gather_add(&conversion->block_rows, span, conversion);
    void *out = extend_output(conversion, span);
    if (!out)
        return false;
    bool met_nan = plan_run(&conversion->plan, conversion->engine, span, out);
    if (met_nan)
        note_non_finite(conversion, span);
    return check_not_stopped(conversion->engine, conversion->account->error);
}

bool conversion_check_values(const struct conversion *conversion)
{
    if (conversion->first_non_finite != NO_INDEX)
        return fail(
            conversion->account->error, NON_FINITE_INPUT,
            "the input is NaN%s at position %zu; remove it, or pass non_finite=clamp to count "
            "NaN as 0 and saturate infinity",
            conversion->from_data ? " or infinite as a float32" : "", conversion->first_non_finite);
    return true;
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

static bool refuse_empty(const struct conversion *conversion, const char *missing)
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
        return refuse_empty(conversion, missing);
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
    return true;
}

enum direction { TO_CODES, TO_FLOATS };

/* Null on failure. */
static const float *make_table(struct conversion *conversion, enum direction direction)
{
    const struct quantizer *quantizer = &conversion->quantizer;
    struct buffer *storage =
        direction == TO_CODES ? &conversion->forward_table : &conversion->backward_table;
    float *table = buffer_extend(conversion->account, storage,
                                 TABLE_FLOATS(conversion->grids.count) * sizeof(float));
    if (!table)
        return NULL;
    size_t overflow;
    if (direction == TO_CODES)
        overflow = table_for_quantize(conversion->engine, quantizer, conversion->grids, table);
    else
        overflow = table_for_dequantize(conversion->engine, quantizer, conversion->grids, table);
    if (overflow != NO_INDEX) {
        bool has_scales =
            direction == TO_CODES ? quantizer->scale_given : quantizer->mode->has_scale;
        refuse_overflow(conversion, overflow, has_scales);
        return NULL;
    }
    return check_not_stopped(conversion->engine, conversion->account->error) ? table : NULL;
}

/* Blocks have their own scales and zero points, and share one column of the other coefficients. */
static bool plan_blocks(struct conversion *conversion)
{
    const struct quantizer *quantizer = &conversion->quantizer;
    float *table = buffer_extend(conversion->account, &conversion->forward_table,
                                 TABLE_FLOATS(1) * sizeof(float));
    if (!table)
        return false;
    struct grids any_grid = {1, .scales = &(float){1}, .zero_points = &(float){0}};
    column_for_quantize(quantizer, any_grid, 0, table);
    conversion->plan = plan_for_quantize(quantizer, conversion->layout, table, 1);
    plan_use_grids(&conversion->plan, conversion->grids);
    conversion->block_rows = (struct gather){conversion->account, conversion->layout,
                                             quantizer->block_size, .take = convert_block_rows};
    return true;
}

/* This plan has no table, and serves only to count the output's bytes. */
static void plan_rows(struct conversion *conversion)
{
    conversion->plan = plan_for_quantize(&conversion->quantizer, conversion->layout, NULL, 0);
    conversion->block_rows =
        (struct gather){conversion->account, conversion->layout, 1, .take = convert_rows};
}

bool conversion_plan(struct conversion *conversion)
{
    if (conversion->streams_rows) {
        plan_rows(conversion);
        return true;
    }
    if (conversion->quantizer.block_size)
        return plan_blocks(conversion);
    const float *table = make_table(conversion, TO_CODES);
    conversion->plan = plan_for_quantize(&conversion->quantizer, conversion->layout, table,
                                         conversion->grids.count);
    return table;
}

bool conversion_round_trip(struct conversion *conversion, struct round_trip *trip)
{
    const float *table = make_table(conversion, TO_FLOATS);
    *trip = round_trip_of(&conversion->quantizer, conversion->plan, table, conversion->grids.count);
    return table;
}

bool conversion_covered_ranges(struct conversion *conversion, struct ranges *covered)
{
    if (can_use_profile_table(conversion->params, conversion->layout.slices)) {
        *covered = conversion->params->profile->covered;
        return true;
    }
    size_t count = conversion->grids.count;
    float *ends =
        buffer_extend(conversion->account, &conversion->covered_ranges, 2 * count * sizeof(float));
    if (!ends)
        return false;
    *covered = (struct ranges){count, ends, ends + count};
    find_covered_ranges(&conversion->quantizer, conversion->grids, *covered);
    return true;
}

bool conversion_reverse(struct conversion *conversion)
{
    const float *table = make_table(conversion, TO_FLOATS);
    conversion->plan = plan_for_floats(FORM_LINEAR, &conversion->quantizer, conversion->layout,
                                       table, conversion->grids.count);
    return table;
}

void conversion_trim(struct conversion *conversion)
{
    buffer_free(conversion->account, &conversion->forward_table);
    buffer_free(conversion->account, &conversion->backward_table);
    buffer_free(conversion->account, &conversion->covered_ranges);
    buffer_free(conversion->account, &conversion->block_rows.storage);
    conversion->plan = (struct plan){0};
}

bool conversion_start(struct conversion *conversion, const struct tensor *tensor)
{
    if (!can_use_profile_table(conversion->params, tensor->layout.slices)) {
        if (!conversion_start_unplanned(conversion, tensor))
            return false;
        bool waits_for_ranges = conversion->from_data && !derives_grids(conversion);
        if (waits_for_ranges)
            return true;
        return conversion_plan(conversion);
    }
    const struct profile *profile = conversion->params->profile;
    conversion->grids = profile->grids;
    conversion->plan = plan_for_quantize(&conversion->quantizer, tensor->layout, profile->table,
                                         profile->grids.count);
    return take_layout(conversion, tensor);
}

bool conversion_finish(struct conversion *conversion, const struct tensor *tensor)
{
    if (conversion->streams_rows && conversion->grids.count != shape_rows(&tensor->shape) &&
        !tensor->count)
        return refuse_empty(conversion, "min_range");
    if (derives_grids(conversion)) {
        if (!gather_end(&conversion->block_rows, conversion))
            return false;
        if (!conversion_check_values(conversion))
            return false;
        return check_not_stopped(conversion->engine, conversion->account->error);
    }
    if (!conversion->from_data)
        return true;
    if (!conversion_end_ranges(conversion, tensor))
        return false;
    for (size_t slice = 0; slice < conversion->grids.count; slice++)
        if (!check_can_be_covered(conversion, conversion->grids.mins[slice]))
            return false;
    return conversion_plan(conversion);
}
