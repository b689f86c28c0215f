/* Floats in; codes and their grids out. */
#include "api/ops/many.h"
#include "api/ops/tensor_task.h"

struct state {
    struct tensor_task base;
    struct shape output_shape;
    /* What the reply says of the input. */
    bool counts_clipped;
    struct plan clip_counter;
    size_t clipped;
    struct buffer narrowed; /* the zero points, or scales of one byte */
    struct shape offset_shape;
};

/* What a reply needs room for, if the client does not know the grids. */
static enum reply_grids reply_grids(const struct conversion *conversion)
{
    if (!conversion->has_axis)
        return GRIDS_ARE_KNOWN;
    if (conversion->quantizer.block_size)
        return GRIDS_BY_BLOCK;
    if (conversion->axis == AXIS_ROWS)
        return GRIDS_BY_ROW;
    return conversion->axis == -1 ? GRIDS_BY_COLUMN : GRIDS_BY_SLICE;
}

static bool check(struct tensor_task *self)
{
    struct conversion *conversion = &self->conversion;
    if (!conversion_check(conversion, DTYPE_COUNT))
        return false;
    if (param_choice(conversion->params, P_ENCODING) == ENCODING_BITS &&
        conversion->quantizer.mode->fit)
        return fail_on(conversion->account->error, INVALID_PARAMETER, "encoding",
                       "encoding bits needs mode BINARY, not %s; use base64 or hex",
                       conversion->quantizer.mode->name);
    conversion_stream_rows(conversion);
    self->intake.needs.keeps_values = conversion->from_data && !derives_grids(conversion);
    self->output_bits =
        conversion->quantizer.mode->fit ? dtypes[conversion->quantizer.type].bits : 1;
    self->task->grids = conversion->from_data ? reply_grids(conversion) : GRIDS_ARE_KNOWN;
    return true;
}

/* Prepares to count the values that given grids clip. The conversion must have its plan. */
static bool start_measuring(struct state *state)
{
    struct conversion *conversion = &state->base.conversion;
    state->counts_clipped = has_given_grids(conversion);
    if (!state->counts_clipped)
        return true;
    struct ranges covered;
    if (!conversion_covered_ranges(conversion, &covered))
        return false;
    state->clip_counter = plan_for_counting(&conversion->quantizer, conversion->layout, covered);
    return true;
}

static void measure(struct state *state, struct span span)
{
    if (state->counts_clipped)
        state->clipped += count_clipped(&state->clip_counter, state->base.task->engine, span);
}

/*
 * Dequantize uses a request's ranges without adjusting them. So if the mode has changed what those
 * mean, the client needs the returned ranges.
 */
static bool has_adjusted_given_ranges(const struct conversion *conversion)
{
    if ((conversion->params->given & RANGE_PARAMS) != RANGE_PARAMS ||
        !conversion->quantizer.mode->adjusts_range)
        return false;
    struct floats mins = param_floats(conversion->params, P_MIN_RANGE),
                  maxes = param_floats(conversion->params, P_MAX_RANGE);
    for (size_t slice = 0; slice < conversion->grids.count; slice++) {
        struct grid sent = {.min = floats_for_slice(mins, slice),
                            .max = floats_for_slice(maxes, slice)};
        if (!decode_alike(&conversion->quantizer, sent, grid_of(conversion->grids, slice)))
            return true;
    }
    return false;
}

static bool start(struct tensor_task *self)
{
    const struct params *params = self->task->params;
    struct input_summary *summary = &self->intake.summary;
    size_t width = param_row(params, P_INPUT_MEAN).width;
    summary->sums_squares = params->profile || counts_non_finite(self);
    if (width && !summary_sum_columns(summary, params->account, width))
        return false;
    if (!start_conversion(self))
        return false;
    if (self->conversion.has_axis && has_adjusted_given_ranges(&self->conversion)) {
        self->task->grids = reply_grids(&self->conversion);
        if (!self->task->choose_reply(self->task))
            return false;
    }
    /* Each row of bits starts a new byte, so with such rows a span could end within a byte. */
    self->intake.needs.keeps_values |=
        self->conversion.plan.form == FORM_SIGNS && self->conversion.layout.slices % SPAN_MULTIPLE;
    if (self->intake.needs.keeps_values)
        return true;
    return start_measuring((struct state *)self);
}

static bool take_span(struct tensor_task *self, struct span span)
{
    if (!self->intake.needs.keeps_values)
        measure((struct state *)self, span);
    return convert_or_observe(self, span);
}

/* Zero points are held as floats, and go out in the type that holds a code. */
static bool report_zero_points(struct tensor_task *self, struct buffer *storage)
{
    static const float zero = 0, one = 1, low = INT16_MIN, high = UINT16_MAX;
    const struct conversion *conversion = &self->conversion;
    struct plan narrow = {
        FORM_SCALED_EVEN, unpacked_type(conversion->quantizer.type), WHOLE_TENSOR,
        .rows = {[SHIFT] = &zero, [SCALE] = &one, [OFFSET] = &zero, [LOW] = &low, [HIGH] = &high}};
    struct span floats = {DTYPE_FLOAT32, conversion->grids.zero_points, 0, conversion->grids.count};
    void *codes =
        buffer_extend(conversion->account, storage, plan_output_bytes(&narrow, floats.count));
    if (!codes)
        return false;
    plan_run(&narrow, conversion->engine, floats, codes);
    report_per_grid(self, "zero_point", "Quantd-Zero-Point", narrow.type, codes);
    return true;
}

static bool report_e8m0_scales(struct tensor_task *self, struct buffer *storage)
{
    struct grids grids = self->conversion.grids;
    uint8_t *bytes = buffer_extend(self->task->account, storage, grids.count);
    if (!bytes)
        return false;
    for (size_t i = 0; i < grids.count; i++)
        bytes[i] = (uint8_t)e8m0_byte(grids.scales[i]);
    report_per_grid(self, "scale", NULL, DTYPE_UINT8, bytes);
    return true;
}

static bool report_grids(struct state *state)
{
    struct tensor_task *self = &state->base;
    struct grids grids = self->conversion.grids;
    if (self->conversion.quantizer.mode->has_e8m0_scale)
        return report_e8m0_scales(self, &state->narrowed);
    if (self->conversion.quantizer.mode->has_scale) {
        report_per_grid(self, "scale", "Quantd-Scale", DTYPE_FLOAT32, grids.scales);
        if (is_minifloat(self->conversion.quantizer.type))
            return true;
        return report_zero_points(self, &state->narrowed);
    }
    report_per_grid(self, "output_min", "Quantd-Output-Min", DTYPE_FLOAT32, grids.mins);
    report_per_grid(self, "output_max", "Quantd-Output-Max", DTYPE_FLOAT32, grids.maxes);
    return true;
}

/* A reply says what dequantize must add, or else that there is something to add. */
static void report_offset(struct state *state)
{
    struct task *task = state->base.task;
    struct row offset = param_row(task->params, P_OFFSET);
    if (!offset.width)
        return;
    state->offset_shape = (struct shape){1, {offset.width}};
    if (task->wants_text && !(task->params->given & BIT(P_OFFSET)))
        result_add_text(&task->result, "profile", task->params->profile->name);
    else
        result_add_tensor(&task->result, "offset", DTYPE_FLOAT32, &state->offset_shape,
                          offset.values);
    result_add(&task->result,
               (struct member){"centered", MEMBER_BOOLEAN, .header = "Quantd-Centered",
                               .in_lines = true, .integer = true});
}

static void report_axis(struct tensor_task *self)
{
    const struct conversion *conversion = &self->conversion;
    struct result *result = &self->task->result;
    if (!conversion->quantizer.mode->fit || !conversion->has_axis)
        result_add_mark(result, "axis", MEMBER_NULL);
    else if (conversion->axis == AXIS_ROWS)
        result_add_text(result, "axis", bytes_of(AXIS_ROWS_NAME));
    else
        result_add_integer(result, "axis", (int64_t)self->intake.tensor.axis);
}

static void report_alignment(struct tensor_task *self)
{
    struct task *task = self->task;
    struct row mean = param_row(task->params, P_INPUT_MEAN);
    struct column_sums columns = self->intake.summary.columns;
    const struct shape *shape = &self->intake.tensor.shape;
    bool is_comparable = columns.count && shape_width(shape) == mean.width;
    result_add(&task->result,
               (struct member){"input_alignment", MEMBER_NUMBER, .header = "Quantd-Input-Alignment",
                               .number = is_comparable ? cosine_between(columns.sums, mean)
                                                       : (double)NAN});
    if (!columns.count || task->params->given & BIT(P_INPUT_MEAN))
        return;
    bool is_flat_batch = shape->rank == 1 && columns.count % mean.width == 0;
    if (is_comparable || is_flat_batch)
        task->profile_use.columns = columns;
    else
        task->profile_use.misfit_rows = shape_rows(shape);
}

static bool report_measurements(struct state *state)
{
    struct task *task = state->base.task;
    if (state->base.intake.needs.keeps_values) {
        if (!start_measuring(state))
            return false;
        measure(state, intake_kept(&state->base.intake));
    }
    if (state->counts_clipped || task->params->profile)
        result_add(&task->result,
                   (struct member){"clipped", state->counts_clipped ? MEMBER_INTEGER : MEMBER_NULL,
                                   .header = "Quantd-Clipped", .integer = (int64_t)state->clipped});
    report_non_finite_count(&state->base);
    if (param_get(task->params, P_INPUT_MEAN))
        report_alignment(&state->base);
    if (!task->params->profile)
        return true;
    const struct square_sums *sums = &state->base.intake.summary.squares;
    double squares = sum_of_squares(sums);
    task->profile_use.totals = (struct profile_totals){sums->count, state->clipped, squares};
    result_add(&task->result,
               (struct member){"input_rms", MEMBER_NUMBER, .header = "Quantd-Input-Rms",
                               .number = sqrt(squares / (double)sums->finite)});
    result_add(&task->result,
               (struct member){"profile_digest", MEMBER_TEXT, .header = "Quantd-Profile-Digest",
                               .text = bytes_of(task->params->profile->digest)});
    return true;
}

static bool finish(struct tensor_task *self)
{
    struct state *state = (struct state *)self;
    const struct quantizer *quantizer = &self->conversion.quantizer;
    const struct tensor *tensor = &self->intake.tensor;
    struct result *result = &self->task->result;
    if (!convert_kept(self))
        return false;

    bool has_grids = quantizer->mode->fit;
    state->output_shape = tensor->shape;
    if (!has_grids)
        state->output_shape.dims[tensor->axis] = divide_up(tensor->shape.dims[tensor->axis], 8);
    enum encoding encoding = self->task->wants_text
                                 ? (enum encoding)param_choice(self->task->params, P_ENCODING)
                                 : ENCODING_NONE;
    report_output(self, quantizer->type, &state->output_shape, encoding);
    report_offset(state); /* before zero points, which could leave its floats unaligned */
    if (has_grids && !report_grids(state))
        return false;
    report_keyword(self, P_T, quantizer->type);
    result_add_text(result, "mode", bytes_of(quantizer->mode->name));
    result_add_boolean(result, "narrow_range", quantizer->narrow_range);
    report_axis(self);
    if (quantizer->block_size)
        result_add_integer(result, "block_size", (int64_t)quantizer->block_size);
    result_add_shape(result, "shape", &state->output_shape);
    if (encoding)
        report_keyword(self, P_ENCODING, encoding);
    report_if_given(self, P_ROTATION_SEED, "Quantd-Rotation-Seed");
    report_name(self);
    return report_measurements(state);
}

const struct operation quantize_operation = {
    .name = "quantize",
    .params = QUANTIZE_PARAMS | BIT(P_TENSORS),
    .open = one_or_many_open,
    .hooks = &(const struct tensor_hooks){sizeof(struct state), check, start, take_span, finish},
};
