#include "api/tensor/conversion.h"

#include "api/params/profile.h"
#include "engine/blocks.h"
#include "engine/range.h"
#include "engine/rows.h"
#include "engine/values.h"

bool conversion_check_quantizer(struct conversion *conversion, struct quantizer quantizer,
                                enum param min, enum param max)
{
    conversion->quantizer = quantizer;
    if (!conversion_check_grids(conversion, min, max))
        return false;
    if (min == PARAMS)
        return true;
    return check_range_order(conversion->params, min, max);
}

bool conversion_check(struct conversion *conversion, enum dtype implied_type)
{
    if (!read_quantizer(conversion->params, implied_type, &conversion->quantizer))
        return false;
    return conversion_check_grids(conversion, P_MIN_RANGE, P_MAX_RANGE);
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
    if (!conversion_grow_scales(conversion, blocks))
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

static bool convert_rows(void *context, struct span span)
{
    struct conversion *conversion = context;
    size_t width = conversion->layout.inner, rows = (span.first + span.count) / width;
    void *out = extend_output(conversion, span);
    if (!out || !conversion_grow_ranges(conversion, rows))
        return false;
    if (conversion->quantizer.mode->has_scale && !conversion_grow_scales(conversion, rows))
        return false;
    struct rows_outcome outcome = quantize_rows(&conversion->quantizer, width, conversion->grids,
                                                conversion->engine, span, out);
    if (outcome.met_non_finite)
        note_non_finite(conversion, span);
    if (outcome.overflow != NO_INDEX) {
        conversion_refuse_overflow(conversion, outcome.overflow, false);
        return false;
    }
    return conversion_check_covered(conversion, outcome.least);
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
        conversion_refuse_overflow(conversion, overflow, has_scales);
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
    return conversion_take_layout(conversion, tensor);
}

bool conversion_finish(struct conversion *conversion, const struct tensor *tensor)
{
    if (conversion->streams_rows && conversion->grids.count != shape_rows(&tensor->shape) &&
        !tensor->count)
        return conversion_refuse_empty(conversion, "min_range");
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
    return conversion_plan(conversion);
}
