#include "api/ops/tensor_task.h"

/* Refuses at once what would otherwise take memory from others, only to fail later. */
static bool check_room(const struct tensor_task *self, size_t values)
{
    const struct consumer_needs *needs = &self->intake.needs;
    size_t bits = self->output_bits + (needs->keeps_values || needs->wants_all_first ? 32 : 0);
    return account_check_room(self->task->account, min_size(values, MAX_VALUES) * bits / 8);
}

static bool finalize_params(struct consumer *consumer)
{
    struct tensor_task *self = (struct tensor_task *)consumer;
    if (!task_finalize_params(self->task))
        return false;
    return check_room(self, intake_least_values(&self->intake, self->task->body_bytes));
}

/* For center=true: the sample's mean becomes the request's `offset`. */
static bool offset_by_mean(struct tensor_task *self)
{
    struct task *task = self->task;
    const struct shape *shape = &self->intake.tensor.shape;
    size_t width = shape_width(shape);
    if (shape_rows(shape) < 2 || !width || width > WIDEST_MEAN)
        return fail_on(task->account->error, INVALID_PARAMETER, "center",
                       "center needs several rows of up to %d values, but the input has shape %s; "
                       "send a sample of vectors, with shape=-1,WIDTH if it is one flat list",
                       WIDEST_MEAN, shape_text(shape).text);
    struct input_summary summary = {0};
    const struct buffer *mean = NULL;
    if (summary_sum_columns(&summary, task->account, width)) {
        summary_add(&summary, task->engine, intake_kept(&self->intake));
        mean = summary_mean(&summary, task->account);
    }
    bool ok = mean && params_set_floats(task->params, P_OFFSET, mean, &(struct shape){1, {width}});
    buffer_free(task->account, &summary.sum_storage);
    buffer_free(task->account, &summary.mean_storage);
    return ok;
}

static bool start(struct consumer *consumer)
{
    struct tensor_task *self = (struct tensor_task *)consumer;
    if (param_flag(self->task->params, P_CENTER) && !offset_by_mean(self))
        return false;
    return self->hooks->start(self);
}

static bool take_span(struct consumer *consumer, struct span span)
{
    struct tensor_task *self = (struct tensor_task *)consumer;
    return self->hooks->span(self, span);
}

void state_layout_needs(struct tensor_task *self)
{
    struct consumer_needs *needs = &self->intake.needs;
    needs->has_axis = self->conversion.has_axis;
    needs->axis = self->conversion.axis;
    needs->block_size = self->conversion.quantizer.block_size;
    needs->derives_grids = derives_grids(&self->conversion);
}

static bool check(struct task *task)
{
    struct tensor_task *self = BUFFER_ITEMS(&task->state, struct tensor_task);
    struct consumer_needs *needs = &self->intake.needs;
    if (task->params->given & BIT(P_TENSORS))
        return fail_on(task->account->error, INVALID_PARAMETER, "tensors",
                       "tensors picks among those of a safetensors body, and this body is one "
                       "tensor; leave it out");
    needs->raw_dtype = (enum dtype)param_choice(task->params, P_INPUT_DTYPE);
    if (!self->hooks->check(self))
        return false;
    state_layout_needs(self);
    bool reads_floats = !task->params->reads_replies;
    needs->wants_all_first = param_flag(task->params, P_CENTER);
    needs->centers = reads_floats && (param_get(task->params, P_OFFSET) || needs->wants_all_first);
    needs->rotates = reads_floats && param_get(task->params, P_ROTATION_SEED);
    /* The body has at least as many values as its size allows in the widest type. */
    enum { LONGEST_HEADER = 65 << 10 };
    bool is_long = task->body_is_one_tensor && task->body_bytes > LONGEST_HEADER;
    if (!is_long)
        return true;
    return check_room(self, (task->body_bytes - LONGEST_HEADER) / DTYPE_MAX_BYTES);
}

static bool check_ids(const struct tensor_task *self)
{
    const struct tensor *tensor = &self->intake.tensor;
    size_t rows = shape_rows(&tensor->shape);
    if (tensor->ids.are_given && tensor->ids.count != rows)
        return fail_on(self->task->account->error, SHAPE_MISMATCH, "shape",
                       "shape %s makes %zu rows, but there are %zu ids; leave out shape",
                       shape_text(&tensor->shape).text, rows, tensor->ids.count);
    return true;
}

static bool finish(struct task *task)
{
    struct tensor_task *self = BUFFER_ITEMS(&task->state, struct tensor_task);
    if (!intake_close(&self->intake))
        return false;
    if (!check_ids(self))
        return false;
    if (!conversion_check_values(&self->conversion))
        return false;
    if (!self->hooks->finish(self))
        return false;
    task->values = self->intake.tensor.count;
    /* A client that reads slowly then holds no more than its reply. */
    intake_drop_kept(&self->intake);
    conversion_trim(&self->conversion);
    return true;
}

bool tensor_task_open(struct task *task, const struct operation *operation)
{
    const struct tensor_hooks *hooks = operation->hooks;
    assert(hooks->state_bytes >= sizeof(struct tensor_task));
    struct tensor_task *self =
        buffer_extend_zeroed(task->account, &task->state, hooks->state_bytes);
    if (!self)
        return false;
    self->consumer = (struct consumer){finalize_params, start, take_span};
    self->hooks = hooks;
    self->intake.keeps_type = operation->reads_codes;
    self->task = task;
    self->conversion.params = task->params;
    self->conversion.engine = task->engine;
    self->conversion.account = task->account;
    task->sink =
        picker_open(&self->picker, task->params, task->profile_hold, task->engine,
                    intake_open(&self->intake, task->params, task->engine, &self->consumer));
    task->check = check;
    task->finish = finish;
    return true;
}

bool start_conversion(struct tensor_task *self)
{
    return conversion_start(&self->conversion, &self->intake.tensor);
}

bool convert_or_observe(struct tensor_task *self, struct span span)
{
    if (self->intake.needs.keeps_values)
        return conversion_observe(&self->conversion, span);
    return conversion_convert(&self->conversion, span);
}

bool convert_kept(struct tensor_task *self)
{
    if (!conversion_finish(&self->conversion, &self->intake.tensor))
        return false;
    if (!self->intake.needs.keeps_values)
        return true;
    return conversion_convert(&self->conversion, intake_kept(&self->intake));
}

void report_output(struct tensor_task *self, enum dtype dtype, const struct shape *shape,
                   enum encoding encoding)
{
    const struct tensor *tensor = &self->intake.tensor;
    self->rows = (struct row_style){encoding, shape_width(&tensor->shape), tensor->ids};
    result_add(&self->task->result,
               (struct member){"output", MEMBER_TENSOR, dtype, shape, tensor->is_flat && !encoding,
                               .rows = &self->rows, .data = self->conversion.output.data});
    if (tensor->ids.are_given)
        result_add(&self->task->result,
                   (struct member){"ids", MEMBER_IDS, .text = tensor->ids.text});
}

void report_float_output(struct tensor_task *self, enum dtype dtype)
{
    report_output(self, dtype, &self->intake.tensor.shape, ENCODING_NONE);
    result_add_shape(&self->task->result, "shape", &self->intake.tensor.shape);
    report_name(self);
}

void report_per_grid(struct tensor_task *self, const char *name, const char *header,
                     enum dtype dtype, const void *data)
{
    bool has_axis = self->conversion.has_axis;
    self->grid_shape = conversion_grid_shape(&self->conversion, &self->intake.tensor);
    result_add(&self->task->result,
               (struct member){name, MEMBER_TENSOR, dtype, &self->grid_shape,
                               .header = has_axis ? NULL : header,
                               .in_lines = self->conversion.axis == AXIS_ROWS, .data = data});
}

void report_keyword(struct tensor_task *self, enum param id, size_t choice)
{
    result_add_text(&self->task->result, param_specs[id].name,
                    bytes_of(param_specs[id].choice(choice)));
}

void report_if_given(struct tensor_task *self, enum param id, const char *header)
{
    if (param_get(self->task->params, id))
        result_add(
            &self->task->result,
            (struct member){param_specs[id].name, MEMBER_INTEGER, .header = header,
                            .in_lines = header != NULL, /* saved lines have lost their headers */
                            .integer = (int64_t)param_choice(self->task->params, id)});
}

bool counts_non_finite(const struct tensor_task *self)
{
    return param_choice(self->task->params, P_NON_FINITE) == NON_FINITE_CLAMP;
}

void report_non_finite_count(struct tensor_task *self)
{
    const struct square_sums *sums = &self->intake.summary.squares;
    if (counts_non_finite(self))
        result_add(&self->task->result,
                   (struct member){"non_finite_count", MEMBER_INTEGER,
                                   .header = "Quantd-Non-Finite-Count",
                                   .integer = (int64_t)(sums->count - sums->finite)});
}

void report_name(struct tensor_task *self)
{
    if (param_get(self->task->params, P_NAME))
        result_add_text(&self->task->result, "name", param_text(self->task->params, P_NAME));
}
