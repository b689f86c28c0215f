/* A sample in; a profile out. */
#include "engine/analysis/calibrate.h"
#include "api/ops/tensor_task.h"
#include "engine/transpose.h"

struct state {
    struct tensor_task base;
    bool is_by_rows; /* each row will give its own range, so the profile has none */
    struct buffer by_slice, found;
    struct shape row_shape;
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
    struct state *state = (struct state *)self;
    state->is_by_rows = self->conversion.axis == AXIS_ROWS;
    if (state->is_by_rows && methods[param_choice(self->task->params, P_METHOD)])
        return fail_on(
            self->task->account->error, INVALID_PARAMETER, "method",
            "with axis=rows each row's range is its own minimum and maximum, so a method "
            "has nothing to choose; leave out method or axis");
    if (state->is_by_rows)
        conversion_drop_axis(&self->conversion);
    self->intake.needs.wants_width = true;
    self->intake.needs.keeps_values =
        self->conversion.from_data && methods[param_choice(self->task->params, P_METHOD)];
    return true;
}

static bool start(struct tensor_task *self)
{
    const struct shape *shape = &self->intake.tensor.shape;
    bool has_mean = shape->rank > 1 && shape_width(shape) <= WIDEST_MEAN;
    if (has_mean &&
        !summary_sum_columns(&self->intake.summary, self->task->account, shape_width(shape)))
        return false;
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
    const struct tensor *tensor = &self->intake.tensor;
    if (state->is_by_rows) {
        result_add_text(&self->task->result, "axis", bytes_of(AXIS_ROWS_NAME));
        return conversion_finish(&self->conversion, tensor);
    }
    if (self->conversion
            .has_axis) /* The axis counts from the end, to fit one vector as well as a batch */
        result_add_integer(&self->task->result, "axis",
                           (int)tensor->axis - (int)tensor->shape.rank);
    if (!conversion_end_ranges(&self->conversion, tensor))
        return false;
    if (self->intake.needs.keeps_values && !narrow_ranges(self, state))
        return false;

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

static bool report_offset_and_mean(struct tensor_task *self, struct state *state)
{
    struct task *task = self->task;
    struct row offset = param_row(task->params, P_OFFSET);
    state->row_shape = (struct shape){1, {shape_width(&self->intake.tensor.shape)}};
    if (offset.width && self->intake.tensor.count)
        result_add_tensor(&task->result, "offset", DTYPE_FLOAT32, &state->row_shape, offset.values);
    if (!self->intake.summary.columns.count)
        return true;
    const struct buffer *mean = summary_mean(&self->intake.summary, task->account);
    if (!mean)
        return false;
    result_add_tensor(&task->result, "input_mean", DTYPE_FLOAT32, &state->row_shape, mean->data);
    return true;
}

/* Without `dimensions`, a flat batch would count as one long row, and get other codes. */
static void report_dimensions(struct tensor_task *self)
{
    const struct tensor *sample = &self->intake.tensor;
    size_t width = shape_width(&sample->shape);
    bool has_rows =
        sample->count && (sample->shape.rank > 1 || self->conversion.quantizer.mode->fit);
    if (has_rows && width <= INT32_MAX && width_changes_codes(self->task->params, width))
        result_add_integer(&self->task->result, "dimensions", (int64_t)width);
    else
        report_if_given(self, P_DIMENSIONS, NULL);
}

static bool finish(struct tensor_task *self)
{
    const struct params *params = self->task->params;
    const struct quantizer *quantizer = &self->conversion.quantizer;
    struct result *result = &self->task->result;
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
    /* A profile that leaves this out gets TensorFlow's default. */
    bool has_no_minimum = quantizer->mode->adjusts_range && quantizer->ensure_minimum_range == 0;
    if (has_no_minimum || param_get(params, P_ENSURE_MINIMUM_RANGE))
        result_add_tensor(result, "ensure_minimum_range", DTYPE_FLOAT32, NULL,
                          &quantizer->ensure_minimum_range);
    report_dimensions(self);
    report_if_given(self, P_ROTATION_SEED, NULL);
    struct state *state = (struct state *)self;
    if (self->conversion.from_data && !report_ranges(self, state))
        return false;
    return report_offset_and_mean(self, state);
}

const struct operation calibrate_operation = {
    .name = "calibrate",
    .params = (QUANTIZE_PARAMS & ~GRID_PARAMS) | BIT(P_METHOD) | BIT(P_PERCENTILE) | BIT(P_CENTER),
    .answers_json = true,
    .open = tensor_task_open,
    .hooks = &(const struct tensor_hooks){sizeof(struct state), check, start, observe, finish},
};
