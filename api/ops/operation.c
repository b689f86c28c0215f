#include "api/ops/operation.h"

#include "api/job.h"

const struct operation *const operations[MAX_OPERATIONS + 1] = {
    &quantize_operation,  &dequantize_operation, &quantize_and_dequantize_operation,
    &calibrate_operation, &evaluate_operation,
};

void report_float_output(struct job *job)
{
    result_add_tensor(&job->result, "output", DTYPE_FLOAT32, &job->intake.shape, job->output.data);
    result_add(&job->result, "shape", MEMBER_SHAPE)->shape = &job->intake.shape;
    report_name(job);
}

void report_keyword(struct job *job, enum param id, size_t choice)
{
    result_add(&job->result, param_specs[id].name, MEMBER_TEXT)->text =
        bytes_of(param_specs[id].choice(choice));
}

void report_name(struct job *job)
{
    if (param_get(&job->params, P_NAME))
        result_add(&job->result, "name", MEMBER_TEXT)->text = param_text(&job->params, P_NAME);
}
