/* Floats in; codes and their grids out. */
#include "api/job.h"

static bool check(struct job *job)
{
    struct quantizer *quantizer = &job->quantizer;
    if (!quantizer_check(job, DTYPE_COUNT))
        return false;
    job->intake.keeps = quantizer->from_data;
    quantizer->reply_needs_grids = quantizer->from_data && job->intake.has_axis;
    return true;
}

static bool start(struct job *job)
{
    if (!quantizer_start(job))
        return false;
    /* Spans end on whole groups, which are whole bytes of bits only if the rows are. */
    job->intake.keeps |=
        job->quantizer.plan.form == FORM_SIGNS && job->intake.layout.slices % GROUP;
    return true;
}

/* Zero points are held as floats, and go out in the codes' type. */
static bool narrow_zero_points(struct job *job, struct member *zero_points)
{
    static const float identity[TABLE_FLOATS(1)] = {
        [SCALE] = 1, [LOW] = INT16_MIN, [HIGH] = UINT16_MAX};
    struct plan narrow = {FORM_SCALED_EVEN, job->quantizer.scheme.type, WHOLE_TENSOR, identity,
                          false};
    struct span floats = {DTYPE_FLOAT32, zero_points->data, 0, job->quantizer.grids.count};
    void *codes = buffer_extend(job->account, &job->operation_state,
                                plan_output_bytes(&narrow, floats.count));
    if (codes)
        plan_run(&narrow, &job->engine, floats, codes);
    zero_points->dtype = narrow.output;
    zero_points->data = codes;
    return codes;
}

static bool report_grids(struct job *job)
{
    bool has_scale = job->quantizer.scheme.mode->has_scale;
    struct member *halves = &job->result.members[job->result.count];
    quantizer_report_grids(job, has_scale ? "scale" : "output_min",
                           has_scale ? "zero_point" : "output_max");
    if (!job->intake.has_axis) {
        halves[0].header = has_scale ? "Quantd-Scale" : "Quantd-Output-Min";
        halves[1].header = has_scale ? "Quantd-Zero-Point" : "Quantd-Output-Max";
    }
    return !has_scale || narrow_zero_points(job, &halves[1]);
}

static bool finish(struct job *job)
{
    const struct scheme *scheme = &job->quantizer.scheme;
    struct intake *intake = &job->intake;
    struct result *result = &job->result;
    if (!quantizer_convert_kept(job))
        return false;

    bool has_grids = scheme->mode->fit;
    if (!has_grids)
        intake->shape.dims[intake->axis] = divide_up(intake->shape.dims[intake->axis], 8);
    result_add_tensor(result, "output", scheme->type, &intake->shape, job->output.data);
    if (has_grids && !report_grids(job))
        return false;
    report_keyword(job, P_T, scheme->type);
    report_keyword(job, P_MODE, param_choice(&job->params, P_MODE));
    result_add(result, "narrow_range", MEMBER_BOOLEAN)->integer = scheme->narrow_range;
    result_add(result, "axis", has_grids && intake->has_axis ? MEMBER_INTEGER : MEMBER_NULL)
        ->integer = intake->axis;
    result_add(result, "shape", MEMBER_SHAPE)->shape = &intake->shape;
    report_name(job);
    return true;
}

const struct operation quantize_operation = {
    .name = "quantize",
    .params = QUANTIZE_PARAMS,
    .check = check,
    .start = start,
    .span = quantizer_span,
    .finish = finish,
};
