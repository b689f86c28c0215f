/* Floats in; codes and their grids out. */
#include "api/ops/tensor_task.h"

struct state {
    struct tensor_task base;
    struct shape output_shape;
    struct buffer zero_points;
};

static bool check(struct tensor_task *self)
{
    struct conversion *conversion = &self->conversion;
    if (!conversion_check(conversion, DTYPE_COUNT))
        return false;
    self->intake.demand.keeps = conversion->from_data;
    self->output_bits = conversion->scheme.mode->fit ? dtypes[conversion->scheme.type].bits : 1;
    self->task->needs_all_members = conversion->from_data && conversion->has_axis;
    return true;
}

static bool start(struct tensor_task *self)
{
    if (!start_conversion(self))
        return false;
    /* Each row of bits starts a new byte, so with such rows a span could end within a byte. */
    self->intake.demand.keeps |=
        self->conversion.plan.form == FORM_SIGNS && self->conversion.layout.slices % SPAN_MULTIPLE;
    return true;
}

/* Zero points are held as floats, and go out in the codes' type. */
static bool report_zero_points(struct tensor_task *self, struct buffer *storage)
{
    static const float identity[TABLE_FLOATS(1)] = {
        [SCALE] = 1, [LOW] = INT16_MIN, [HIGH] = UINT16_MAX};
    const struct conversion *conversion = &self->conversion;
    struct plan narrow = {FORM_SCALED_EVEN, conversion->scheme.type, WHOLE_TENSOR, identity, false};
    struct span floats = {DTYPE_FLOAT32, conversion->grids.zero_points, 0, conversion->grids.count};
    void *codes =
        buffer_extend(conversion->account, storage, plan_output_bytes(&narrow, floats.count));
    if (!codes)
        return false;
    plan_run(&narrow, conversion->engine, floats, codes);
    report_per_slice(self, "zero_point", "Quantd-Zero-Point", narrow.output, codes);
    return true;
}

/* Dequantize takes a request's two ranges as they stand, so the same query would not undo this. */
static bool has_adjusted_given_ranges(const struct conversion *conversion)
{
    if ((conversion->params->given & RANGE_PARAMS) != RANGE_PARAMS)
        return false;
    struct floats mins = param_floats(conversion->params, P_MIN_RANGE),
                  maxes = param_floats(conversion->params, P_MAX_RANGE);
    for (size_t slice = 0; slice < conversion->grids.count; slice++)
        if (conversion->grids.mins[slice] != floats_for_slice(mins, slice) ||
            conversion->grids.maxes[slice] != floats_for_slice(maxes, slice))
            return true;
    return false;
}

static bool report_grids(struct state *state)
{
    struct tensor_task *self = &state->base;
    struct grids grids = self->conversion.grids;
    if (self->conversion.scheme.mode->has_scale) {
        report_per_slice(self, "scale", "Quantd-Scale", DTYPE_FLOAT32, grids.scales);
        return report_zero_points(self, &state->zero_points);
    }
    report_per_slice(self, "output_min", "Quantd-Output-Min", DTYPE_FLOAT32, grids.mins);
    report_per_slice(self, "output_max", "Quantd-Output-Max", DTYPE_FLOAT32, grids.maxes);
    if (self->conversion.has_axis && has_adjusted_given_ranges(&self->conversion))
        result_add(&self->task->result, (struct member){.kind = MEMBER_HEADER,
                                                        .header = "Quantd-Ranges-Adjusted",
                                                        .text = bytes_of("true")});
    return true;
}

static bool finish(struct tensor_task *self)
{
    struct state *state = (struct state *)self;
    const struct scheme *scheme = &self->conversion.scheme;
    const struct tensor *tensor = &self->intake.tensor;
    struct result *result = &self->task->result;
    if (!convert_kept(self))
        return false;

    bool has_grids = scheme->mode->fit;
    state->output_shape = tensor->shape;
    if (!has_grids)
        state->output_shape.dims[tensor->axis] = divide_up(tensor->shape.dims[tensor->axis], 8);
    report_output(self, scheme->type, &state->output_shape);
    if (has_grids && !report_grids(state))
        return false;
    report_keyword(self, P_T, scheme->type);
    report_keyword(self, P_MODE, param_choice(self->task->params, P_MODE));
    result_add_boolean(result, "narrow_range", scheme->narrow_range);
    if (has_grids && self->conversion.has_axis)
        result_add_integer(result, "axis", (int64_t)tensor->axis);
    else
        result_add_mark(result, "axis", MEMBER_NULL);
    result_add_shape(result, "shape", &state->output_shape);
    report_name(self);
    return true;
}

static bool open_task(struct task *task)
{
    static const struct tensor_hooks hooks = {sizeof(struct state), check,  start,
                                              convert_or_observe,   finish, false};
    return tensor_task_open(task, &hooks);
}

const struct operation quantize_operation = {
    .name = "quantize",
    .params = QUANTIZE_PARAMS,
    .open = open_task,
};
