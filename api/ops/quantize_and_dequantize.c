/* Floats in; the floats that survive quantization out. */
#include "api/job.h"
#include "engine/values.h"

static bool check(struct job *job)
{
    const struct params *params = &job->params;
    bool range_given = param_flag(params, P_RANGE_GIVEN);
    job->quantizer.scheme = (struct scheme){
        .mode = &snap_mode,
        .type = DTYPE_FLOAT32,
        .rounding = (enum rounding)param_choice(params, P_SNAP_ROUND_MODE),
        .narrow_range = param_flag(params, P_NARROW_RANGE),
        .num_bits = (int)param_number(params, P_NUM_BITS),
        .signed_input = param_flag(params, P_SIGNED_INPUT),
        .range_given = range_given,
    };
    job->intake.keeps = !range_given;
    if (!range_given)
        return quantizer_check_sources(job, PARAMS, PARAMS);
    for (enum param id = P_INPUT_MIN; id <= P_INPUT_MAX; id++)
        if (!param_get(params, id))
            return fail_on(job->error, MISSING_PARAMETER, param_specs[id].name,
                           "range_given is true, so %s is required", param_specs[id].name);
    return quantizer_check_sources(job, P_INPUT_MIN, P_INPUT_MAX) &&
           check_range_order(params, P_INPUT_MIN, P_INPUT_MAX);
}

static bool finish(struct job *job)
{
    if (!quantizer_convert_kept(job))
        return false;
    struct span output = {DTYPE_FLOAT32, job->output.data, 0, job->intake.count};
    size_t overflow = first_non_finite(job->engine.kernels, output, true);
    if (overflow != NO_INDEX)
        return fail(
            job->error, INVALID_PARAMETER,
            "under this range the result at position %zu is not finite; give a range of "
            "ordinary size with range_given=true, and signed_input=true for negative values",
            overflow);
    report_float_output(job);
    return true;
}

const struct operation quantize_and_dequantize_operation = {
    .name = "quantize_and_dequantize",
    .params = FLOAT_INPUT_PARAMS | BIT(P_INPUT_MIN) | BIT(P_INPUT_MAX) | BIT(P_SIGNED_INPUT) |
              BIT(P_NUM_BITS) | BIT(P_RANGE_GIVEN) | BIT(P_SNAP_ROUND_MODE) | BIT(P_NARROW_RANGE) |
              BIT(P_AXIS),
    .check = check,
    .start = quantizer_start,
    .span = quantizer_span,
    .finish = finish,
};
