#include "api/tensor/conversion.h"

#include "api/params/profile.h"
#include "engine/blocks.h"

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
    conversion_gather_rows(conversion);
    return true;
}

/* This plan has no table, and serves only to count the output's bytes. */
static void plan_rows(struct conversion *conversion)
{
    conversion->plan = plan_for_quantize(&conversion->quantizer, conversion->layout, NULL, 0);
    conversion_gather_rows(conversion);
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
