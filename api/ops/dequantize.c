/* Codes in; float32 out. */
#include "api/job.h"
#include "engine/values.h"

static bool check(struct job *job)
{
    const struct source *source = &job->intake.source;
    const struct quantizer *quantizer = &job->quantizer;
    const struct mode *mode = modes[param_choice(&job->params, P_MODE)];
    if (!mode->invert)
        return fail_on(job->error, INVALID_PARAMETER, "mode",
                       "mode %s has no inverse; keep the floats if you need them back", mode->name);
    if (!quantizer_check(job, source->has_own_dtype ? source->dtype : DTYPE_COUNT))
        return false;
    const char *missing = mode->has_scale                   ? "scale"
                          : quantizer->sources[0] == PARAMS ? "min_range"
                                                            : "max_range";
    return !quantizer->from_data ||
           fail_on(job->error, MISSING_PARAMETER, missing,
                   "%s is required: give the ranges, or scale and zero_point, that quantize "
                   "returned, or its profile",
                   missing);
}

/* A request's ranges count as they stand; a profile's become what quantize would return. */
static bool start(struct job *job)
{
    struct quantizer *quantizer = &job->quantizer;
    bool as_given =
        !quantizer->scheme.mode->has_scale && (job->params.given & RANGE_PARAMS) == RANGE_PARAMS;
    if (!(as_given ? quantizer_take_grids(job) : quantizer_start(job)))
        return false;
    quantizer->plan = plan_for_floats(FORM_LINEAR, job->intake.layout, quantizer_invert(job));
    return quantizer->plan.table;
}

static bool span(struct job *job, struct span codes)
{
    const struct dtype_traits *type = &dtypes[job->quantizer.scheme.type];
    size_t stray = first_non_code(job->engine.kernels, codes, job->quantizer.scheme.type);
    if (stray == NO_INDEX)
        return quantizer_span(job, codes);
    return fail(
        job->error, MALFORMED_BODY,
        "the input is %s at position %zu; a code of %s is a whole number from %lld to %lld",
        spelt(span_value(job->engine.kernels, span_part(codes, stray - codes.first, 1))).text,
        stray, type->code_name, (long long)type->lowest, (long long)type->highest);
}

static bool finish(struct job *job)
{
    report_float_output(job);
    return true;
}

const struct operation dequantize_operation = {
    .name = "dequantize",
    .params = ANY_INPUT_PARAMS | CODE_PARAMS | GRID_PARAMS,
    /* What decided the codes, and nothing that describes the floats' file. */
    .inherits =
        CODE_PARAMS | GRID_PARAMS | BIT(P_ENSURE_MINIMUM_RANGE) | BIT(P_SYMMETRIC) | BIT(P_SHAPE),
    .reads_codes = true,
    .check = check,
    .start = start,
    .span = span,
    .finish = finish,
};
