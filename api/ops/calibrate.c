/* A sample in; a profile out. */
#include "engine/analysis/calibrate.h"
#include "api/ops/tensor_task.h"
#include "engine/transpose.h"

struct state {
    struct tensor_task base;
    struct buffer by_slice, found;
};

static calibration_method *const methods[] = {
    [METHOD_MINMAX] = NULL,
    [METHOD_PERCENTILE] = narrow_to_percentiles,
    [METHOD_MSE] = narrow_to_least_error,
};

static bool check(struct tensor_task *self)
{
    if (!conversion_check(&self->conversion, DTYPE_COUNT))
        return false;
    if (self->conversion.quantizer.block_size)
        return fail_on(self->task->account->error, INVALID_PARAMETER, "block_size",
                       "with block_size or mode MX each block's scale comes from its own values, "
                       "so there is nothing to calibrate; use quantize or evaluate");
    if (param_get(self->task->params, P_PERCENTILE) && !param_get(self->task->params, P_METHOD))
        return fail_on(self->task->account->error, MISSING_PARAMETER, "method",
                       "percentile counts only with method=percentile; add that to use it, or "
                       "method=minmax to take the whole range");
    self->intake.needs.keeps_values =
        self->conversion.from_data && methods[param_choice(self->task->params, P_METHOD)];
    return true;
}

static bool start(struct tensor_task *self)
{
    return conversion_start_unplanned(&self->conversion, &self->intake.tensor);
}

static bool observe(struct tensor_task *self, struct span span)
{
    return conversion_observe(&self->conversion, span);
}

static bool narrow_ranges(struct tensor_task *self, struct state *state)
{
    struct span sample = intake_kept(&self->intake);
    struct layout layout = self->intake.tensor.layout;
    const float *values = sample.data;
    if (self->conversion.has_axis) {
        /* The slices are interleaved, `inner` values at a time. This makes each contiguous. */
        float *by_slice =
            buffer_extend(self->task->account, &state->by_slice, self->intake.kept.size);
        size_t dims[] = {layout.slices, sample.count / layout.slices / layout.inner};
        if (!by_slice)
            return false;
        transpose(self->task->engine, values, by_slice, dims, 2, layout.inner * sizeof(float));
        values = by_slice;
    }
    struct calibration calibration = {self->task->engine, &self->conversion.quantizer,
                                      param_number(self->task->params, P_PERCENTILE),
                                      sample.count / layout.slices};
    calibrate(&calibration, methods[param_choice(self->task->params, P_METHOD)], values,
              ranges_of(self->conversion.grids));
    buffer_free(self->task->account, &state->by_slice);
    return true;
}

/* Planning proves that the profile will load. It adjusts ranges, so the report has a copy. */
static bool report_ranges(struct tensor_task *self, struct state *state)
{
    struct grids found = self->conversion.grids;
    size_t bytes = found.count * sizeof(float);
    char *copy = buffer_extend(self->task->account, &state->found, 2 * bytes);
    if (!copy)
        return false;
    report_per_grid(self, "min_range", NULL, DTYPE_FLOAT32, memcpy(copy, found.mins, bytes));
    report_per_grid(self, "max_range", NULL, DTYPE_FLOAT32,
                    memcpy(copy + bytes, found.maxes, bytes));
    if (!check_not_stopped(self->task->engine, self->task->account->error))
        return false;
    return conversion_plan(&self->conversion);
}

static bool finish(struct tensor_task *self)
{
    const struct params *params = self->task->params;
    const struct quantizer *quantizer = &self->conversion.quantizer;
    struct result *result = &self->task->result;
    bool has_ranges = self->conversion.from_data;
    report_keyword(self, P_T, quantizer->type);
    result_add_text(result, "mode", bytes_of(quantizer->mode->name));
    if (param_get(params, P_ROUND_MODE))
        report_keyword(self, P_ROUND_MODE, quantizer->rounding);
    if (param_get(params, P_NON_FINITE))
        report_keyword(self, P_NON_FINITE, param_choice(params, P_NON_FINITE));
    if (param_get(params, P_NARROW_RANGE))
        result_add_boolean(result, "narrow_range", quantizer->narrow_range);
    if (param_get(params, P_SYMMETRIC))
        result_add_boolean(result, "symmetric", quantizer->symmetric);
    if (param_get(params, P_ENSURE_MINIMUM_RANGE))
        result_add_tensor(result, "ensure_minimum_range", DTYPE_FLOAT32, NULL,
                          &quantizer->ensure_minimum_range);
    report_if_given(self, P_DIMENSIONS, NULL);
    report_if_given(self, P_ROTATION_SEED, NULL);
    if (!has_ranges)
        return true;
    if (self->conversion.has_axis) /* from the end, so that it fits one vector as well as a batch */
        result_add_integer(result, "axis",
                           (int)self->intake.tensor.axis - (int)self->intake.tensor.shape.rank);

    struct state *state = (struct state *)self;
    if (!conversion_end_ranges(&self->conversion, &self->intake.tensor))
        return false;
    if (self->intake.needs.keeps_values && !narrow_ranges(self, state))
        return false;
    return report_ranges(self, state);
}

const struct operation calibrate_operation = {
    .name = "calibrate",
    .params = (QUANTIZE_PARAMS & ~GRID_PARAMS) | BIT(P_METHOD) | BIT(P_PERCENTILE),
    .answers_json = true,
    .open = tensor_task_open,
    .hooks = &(const struct tensor_hooks){sizeof(struct state), check, start, observe, finish},
};
