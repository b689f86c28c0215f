/* A sample in; a profile out. */
#include "engine/calibrate.h"
#include "api/job.h"
#include "engine/transpose.h"

struct state {
    struct buffer by_slice, found;
};

static calibration_method *const methods[] = {
    [METHOD_MINMAX] = NULL,
    [METHOD_PERCENTILE] = percentile_range,
    [METHOD_MSE] = least_error_range,
};

static bool check(struct job *job)
{
    if (!quantizer_check(job, DTYPE_COUNT))
        return false;
    job->intake.keeps = job->quantizer.from_data && methods[param_choice(&job->params, P_METHOD)];
    return true;
}

static bool narrow_ranges(struct job *job, struct state *state)
{
    struct span sample = intake_kept(job);
    struct layout layout = job->intake.layout;
    const float *values = sample.data;
    if (job->intake.has_axis) {
        /* Runs lie as [outer][slices], which is column-major for [slices][outer]. */
        float *by_slice = buffer_extend(job->account, &state->by_slice, job->intake.kept.size);
        size_t dims[] = {layout.slices, sample.count / layout.slices / layout.inner};
        if (!by_slice)
            return false;
        transpose(&job->engine, values, by_slice, dims, 2, layout.inner * sizeof(float));
        values = by_slice;
    }
    struct calibration calibration = {&job->engine, &job->quantizer.scheme,
                                      param_number(&job->params, P_PERCENTILE),
                                      sample.count / layout.slices};
    calibrate(&calibration, methods[param_choice(&job->params, P_METHOD)], values,
              job->quantizer.grids);
    buffer_free(job->account, &state->by_slice);
    return true;
}

/* Reports the ranges as found, and fits a copy, since a profile that cannot load is no use. */
static bool report_ranges(struct job *job, struct state *state)
{
    struct grids *grids = &job->quantizer.grids;
    quantizer_report_grids(job, "min_range", "max_range");
    if (!job_is_wanted(job) ||
        !buffer_append(job->account, &state->found, buffer_bytes(&job->quantizer.grid_storage)))
        return false;
    grids->mins = (float *)state->found.data;
    grids->maxes = grids->mins + grids->count;
    return quantizer_fit(job);
}

static bool finish(struct job *job)
{
    const struct params *params = &job->params;
    const struct scheme *scheme = &job->quantizer.scheme;
    struct result *result = &job->result;
    bool has_ranges = job->quantizer.from_data;
    report_keyword(job, P_T, scheme->type);
    report_keyword(job, P_MODE, param_choice(params, P_MODE));
    if (param_get(params, P_ROUND_MODE))
        report_keyword(job, P_ROUND_MODE, scheme->rounding);
    if (param_get(params, P_NON_FINITE))
        report_keyword(job, P_NON_FINITE, param_choice(params, P_NON_FINITE));
    if (param_get(params, P_NARROW_RANGE))
        result_add(result, "narrow_range", MEMBER_BOOLEAN)->integer = scheme->narrow_range;
    if (param_get(params, P_SYMMETRIC))
        result_add(result, "symmetric", MEMBER_BOOLEAN)->integer = scheme->symmetric;
    if (param_get(params, P_ENSURE_MINIMUM_RANGE))
        result_add_tensor(result, "ensure_minimum_range", DTYPE_FLOAT32, NULL,
                          &scheme->ensure_minimum_range);
    if (!has_ranges)
        return true;
    if (job->intake.has_axis) /* from the end, so that it fits one vector as well as a batch */
        result_add(result, "axis", MEMBER_INTEGER)->integer =
            job->intake.axis - (int)job->intake.shape.rank;

    struct state *state = buffer_extend_zeroed(job->account, &job->operation_state, sizeof *state);
    return state && quantizer_end_ranges(job) &&
           (!job->intake.keeps || narrow_ranges(job, state)) && report_ranges(job, state);
}

const struct operation calibrate_operation = {
    .name = "calibrate",
    .params = (QUANTIZE_PARAMS & ~GRID_PARAMS) | BIT(P_METHOD) | BIT(P_PERCENTILE),
    .answers_json = true,
    .check = check,
    .start = quantizer_take_grids,
    .span = quantizer_observe,
    .finish = finish,
};
