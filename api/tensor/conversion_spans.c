/* What a conversion does with each span of values. conversion.c makes the plan for them. */
#include "api/tensor/conversion.h"

#include "engine/blocks.h"
#include "engine/range.h"
#include "engine/rows.h"
#include "engine/values.h"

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

void conversion_gather_rows(struct conversion *conversion)
{
    bool has_blocks = !conversion->streams_rows;
    conversion->block_rows = (struct gather){
        conversion->account, conversion->layout, has_blocks ? conversion->quantizer.block_size : 1,
        .take = has_blocks ? convert_block_rows : convert_rows};
}
