#include "api/quantizer.h"

#include "api/job.h"
#include "api/profiles.h"
#include "engine/range.h"
#include "engine/values.h"

bool quantizer_check_sources(struct job *job, enum param first, enum param second)
{
    struct quantizer *quantizer = &job->quantizer;
    const struct params *params = &job->params;
    const struct mode *mode = quantizer->scheme.mode;
    quantizer->sources[0] = first;
    quantizer->sources[1] = second;
    /* A mode without ranges packs bits along the last axis, whatever `axis` says. */
    job->intake.has_axis = param_get(params, P_AXIS) || mode->per_dimension || !mode->fit;
    job->intake.axis = mode->fit ? (int)param_number(params, P_AXIS) : -1;
    for (size_t half = 0; half < 2; half++) {
        enum param id = quantizer->sources[half];
        if (id == PARAMS || !param_get(params, id)) {
            quantizer->sources[half] = PARAMS;
            quantizer->from_data = mode->fit && !quantizer->scheme.scale_given;
        } else if (!job->intake.has_axis && param_floats(params, id).count != 1) {
            return fail_on(job->error, INVALID_PARAMETER, param_specs[id].name,
                           "%s has %zu values; give one number (with a decimal point, not a "
                           "comma), or give axis for one value per slice",
                           param_specs[id].name, param_floats(params, id).count);
        }
    }
    return true;
}

bool quantizer_check(struct job *job, enum dtype implied_type)
{
    struct scheme *scheme = &job->quantizer.scheme;
    if (!read_scheme(&job->params, implied_type, scheme))
        return false;
    return scheme->scale_given ? quantizer_check_sources(job, P_SCALE, P_ZERO_POINT)
                               : quantizer_check_sources(job, P_MIN_RANGE, P_MAX_RANGE);
}

/* Copies a parameter to every slice. Without one, a zero point is 0. */
static void take_half(const struct job *job, size_t half, float *out)
{
    enum param id = job->quantizer.sources[half];
    struct floats given =
        id == PARAMS ? (struct floats){&(float){0}, 1} : param_floats(&job->params, id);
    for (size_t slice = 0; slice < job->quantizer.grids.count; slice++)
        out[slice] = given.items[given.count > 1 ? slice : 0];
}

bool quantizer_take_grids(struct job *job)
{
    struct quantizer *quantizer = &job->quantizer;
    size_t slices = quantizer->scheme.mode->fit ? job->intake.layout.slices : 0;
    for (size_t half = 0; half < 2; half++) {
        enum param id = quantizer->sources[half];
        size_t count = id == PARAMS ? 1 : param_floats(&job->params, id).count;
        if (count != 1 && count != slices)
            return fail_on(job->error, SHAPE_MISMATCH, param_specs[id].name,
                           "%s has %zu values, but axis %d has %zu slices; give one value, or one "
                           "for each slice",
                           param_specs[id].name, count, job->intake.axis, slices);
    }
    float *storage =
        buffer_extend(job->account, &quantizer->grid_storage, 2 * slices * sizeof(float));
    if (!storage)
        return false;
    quantizer->grids = (struct grids){slices, {storage}, {storage + slices}};
    if (quantizer->from_data) {
        ranges_begin(quantizer->grids);
    } else {
        take_half(job, 0, quantizer->grids.mins);
        take_half(job, 1, quantizer->grids.maxes);
    }
    return true;
}

/* Records the first value of a span that `non_finite` does not allow. */
static void note_non_finite(struct job *job, struct span span)
{
    if (job->first_non_finite == NO_INDEX &&
        param_choice(&job->params, P_NON_FINITE) == NON_FINITE_ERROR)
        job->first_non_finite =
            first_non_finite(job->engine.kernels, span, job->quantizer.from_data);
}

bool quantizer_observe(struct job *job, struct span span)
{
    if (!job->quantizer.from_data ||
        ranges_add(job->quantizer.grids, job->engine.kernels, job->intake.layout, span))
        note_non_finite(job, span);
    return true;
}

bool quantizer_end_ranges(struct job *job)
{
    const struct quantizer *quantizer = &job->quantizer;
    struct grids ranges = quantizer->grids;
    bool min_given = quantizer->sources[0] != PARAMS, max_given = quantizer->sources[1] != PARAMS;
    const char *missing = !(job->params.accepted & BIT(P_MIN_RANGE)) ? NULL
                          : min_given                                ? "max_range"
                                                                     : "min_range";
    if (!job->intake.count)
        return fail_on(job->error, MISSING_PARAMETER, missing,
                       "the input is empty, so there is nothing to take a range from; send values, "
                       "or give both ends of the range");
    if (quantizer->scheme.mode->per_dimension && job->intake.count == ranges.count)
        return fail_on(job->error, MISSING_PARAMETER, missing,
                       "one value per slice gives no range in mode %s; send several vectors, or "
                       "give min_range and max_range or a profile",
                       quantizer->scheme.mode->name);
    ranges_end(ranges);
    if (min_given)
        take_half(job, 0, ranges.mins);
    if (max_given)
        take_half(job, 1, ranges.maxes);
    /* A bound that was found never crosses one that was given. */
    for (size_t slice = 0; (min_given || max_given) && slice < ranges.count; slice++) {
        if (min_given)
            ranges.maxes[slice] = greater(ranges.maxes[slice], ranges.mins[slice]);
        else
            ranges.mins[slice] = lesser(ranges.mins[slice], ranges.maxes[slice]);
    }
    return true;
}

static float *fill_table(struct job *job, struct buffer *storage,
                         size_t (*fill)(const struct engine *, const struct scheme *, struct grids,
                                        float *))
{
    const struct quantizer *quantizer = &job->quantizer;
    float *table =
        buffer_extend(job->account, storage, TABLE_FLOATS(quantizer->grids.count) * sizeof(float));
    size_t slice =
        table ? fill(&job->engine, &quantizer->scheme, quantizer->grids, table) : NO_INDEX;
    if (slice == NO_INDEX)
        return job_is_wanted(job) ? table : NULL;
    struct grid grid = grid_of(quantizer->grids, slice);
    bool is_scale = quantizer->scheme.scale_given ||
                    (quantizer->scheme.mode->has_scale && fill == table_for_dequantize);
    enum param id = quantizer->sources[!quantizer->scheme.scale_given];
    error_set(job->error, INVALID_PARAMETER, id == PARAMS ? NULL : param_specs[id].name,
              "the %s (%s, %s) of slice %zu would overflow float32 in mode %s; use a narrower "
              "range, or scale the values down",
              is_scale ? "scale and zero point" : "range", spelt(grid.min).text,
              spelt(grid.max).text, slice, quantizer->scheme.mode->name);
    return NULL;
}

bool quantizer_fit(struct job *job)
{
    const float *table = fill_table(job, &job->quantizer.forward, table_for_quantize);
    job->quantizer.plan = plan_for_quantize(&job->quantizer.scheme, job->intake.layout, table);
    return table;
}

const float *quantizer_invert(struct job *job)
{
    return fill_table(job, &job->quantizer.backward, table_for_dequantize);
}

bool quantizer_start(struct job *job)
{
    const struct profile *profile = job->profile;
    if (profile && profile_fits(profile, &job->params, job->intake.layout.slices)) {
        job->quantizer.grids = profile->grids;
        job->quantizer.plan =
            plan_for_quantize(&job->quantizer.scheme, job->intake.layout, profile->table);
        return true;
    }
    return quantizer_take_grids(job) && (job->quantizer.from_data || quantizer_fit(job));
}

bool quantizer_finish(struct job *job)
{
    return !job->quantizer.from_data || (quantizer_end_ranges(job) && quantizer_fit(job));
}

static bool convert(struct job *job, struct span span)
{
    const struct plan *plan = &job->quantizer.plan;
    size_t bytes = plan_output_bytes(plan, span.first + span.count) - job->output.size;
    void *out = buffer_extend(job->account, &job->output, bytes);
    if (out && plan_run(plan, &job->engine, span, out))
        note_non_finite(job, span);
    return out;
}

bool quantizer_span(struct job *job, struct span span)
{
    return job->intake.keeps ? quantizer_observe(job, span) : convert(job, span);
}

bool quantizer_convert_kept(struct job *job)
{
    return !job->intake.keeps || (quantizer_finish(job) && convert(job, intake_kept(job)));
}

void quantizer_report_grids(struct job *job, const char *first, const char *second)
{
    struct quantizer *quantizer = &job->quantizer;
    quantizer->grid_shape.rank = job->intake.has_axis;
    quantizer->grid_shape.dims[0] = quantizer->grids.count;
    result_add_tensor(&job->result, first, DTYPE_FLOAT32, &quantizer->grid_shape,
                      quantizer->grids.mins);
    result_add_tensor(&job->result, second, DTYPE_FLOAT32, &quantizer->grid_shape,
                      quantizer->grids.maxes);
}
