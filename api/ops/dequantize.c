/* Codes in; floats out. */
#include "api/ops/many.h"
#include "api/ops/tensor_task.h"
#include "engine/codecs/narrow.h"
#include "engine/run.h"
#include "engine/values.h"

struct state {
    struct tensor_task base;
    struct rotator rotator;
};

static bool check_grids_are_given(const struct conversion *conversion)
{
    if (!conversion->from_data)
        return true;
    const char *missing = conversion->min_param == PARAMS ? "min_range" : "max_range";
    if (conversion->quantizer.mode->has_scale)
        missing = "scale";
    return fail_on(conversion->account->error, MISSING_PARAMETER, missing,
                   "%s is required: give the ranges, or scale and zero_point, that quantize "
                   "returned, or its profile",
                   missing);
}

static bool check(struct tensor_task *self)
{
    const struct conversion *conversion = &self->conversion;
    enum dtype stated = intake_stated_type(&self->intake);
    const struct mode *mode = read_mode(self->task->params, stated);
    if (!mode->invert)
        return fail_on(self->task->account->error, INVALID_PARAMETER, "mode",
                       "mode %s has no inverse; keep the floats if you need them back", mode->name);
    if (!conversion_check(&self->conversion, stated))
        return false;
    if (stated != DTYPE_COUNT && is_minifloat(stated) && stated != conversion->quantizer.type)
        return fail_on(self->task->account->error, INVALID_PARAMETER, "T",
                       "T is %s, but the tensor's dtype is %s; leave out T",
                       dtypes[conversion->quantizer.type].code_name, dtypes[stated].code_name);
    self->output_bits = 32;
    self->intake.needs.raw_dtype = conversion->quantizer.type;
    if (!self->task->body_is_lines)
        return check_grids_are_given(conversion);
    /* Lines may bring their grids, so their codes wait in the output for convert_lines(). */
    conversion_drop_axis(&self->conversion);
    return true;
}

/*
 * Ranges in the request are the ones that quantize returned, so they are used unchanged. A profile
 * has the ones that quantize was given, so they are first adjusted as quantize adjusts them.
 */
static bool plan_inverse(struct tensor_task *self)
{
    struct conversion *conversion = &self->conversion;
    bool as_given = !conversion->quantizer.mode->has_scale &&
                    (self->task->params->given & RANGE_PARAMS) == RANGE_PARAMS;
    bool has_started = as_given ? conversion_start_unplanned(conversion, &self->intake.tensor)
                                : start_conversion(self);
    if (!has_started)
        return false;
    return conversion_reverse(conversion);
}

static bool start(struct tensor_task *self)
{
    return self->task->body_is_lines || plan_inverse(self);
}

static bool hold_codes(struct tensor_task *self, struct span codes)
{
    float *floats =
        buffer_extend(self->task->account, &self->conversion.output, codes.count * sizeof(float));
    if (floats)
        self->task->engine->kernels->widen[codes.dtype](codes.data, floats, codes.count);
    return floats;
}

/* Checks the parameters again, now with those of the lines, and converts the codes in place. */
static bool convert_lines(struct tensor_task *self)
{
    struct task *task = self->task;
    struct conversion *conversion = &self->conversion;
    override_profile(task->params);
    if (!conversion_check(conversion, DTYPE_COUNT) || !check_grids_are_given(conversion))
        return false;
    state_layout_needs(self);
    if (!find_layout(&self->intake.tensor, &self->intake.needs, &(bool){0}, task->account->error))
        return false;
    if (!plan_inverse(self))
        return false;
    float *values = BUFFER_ITEMS(&conversion->output, float), codes[BLOCK_CHUNK];
    size_t count = self->intake.tensor.count;
    for (size_t done = 0; done < count && !engine_stopped(task->engine); done += BLOCK_CHUNK) {
        struct span part = {DTYPE_FLOAT32, codes, done, min_size(BLOCK_CHUNK, count - done)};
        memcpy(codes, values + done, part.count * sizeof(float));
        plan_run(&conversion->plan, task->engine, part, values + done);
    }
    return true;
}

static bool take_span(struct tensor_task *self, struct span codes)
{
    const struct dtype_traits *type = &dtypes[self->conversion.quantizer.type];
    size_t stray = first_non_code(self->task->engine, codes, self->conversion.quantizer.type);
    if (stray == NO_INDEX)
        return self->task->body_is_lines ? hold_codes(self, codes)
                                         : convert_or_observe(self, codes);
    const struct kernels *kernels = self->task->engine->kernels;
    struct quotation value = spelt(span_value(kernels, span_part(codes, stray - codes.first, 1)));
    if (is_minifloat(self->conversion.quantizer.type))
        return fail(self->task->account->error, MALFORMED_BODY,
                    "the input is %s at position %zu; a code of %s is the %zu-bit pattern of a "
                    "finite number",
                    value.text, stray, type->code_name, type->bits);
    return fail(self->task->account->error, MALFORMED_BODY,
                "the input is %s at position %zu; a code of %s is a whole number from %lld to %lld",
                value.text, stray, type->code_name, (long long)type->lowest,
                (long long)type->highest);
}

/* Undoes the rotation and then the centring. */
static bool restore_rows(struct tensor_task *self)
{
    struct task *task = self->task;
    const struct tensor *tensor = &self->intake.tensor;
    float *values = BUFFER_ITEMS(&self->conversion.output, float);
    struct span floats = {DTYPE_FLOAT32, values, 0, tensor->count};
    if (param_get(task->params, P_ROTATION_SEED)) {
        struct rotator *rotator = &((struct state *)self)->rotator;
        if (!rotator_open(rotator, task->params, task->engine, &tensor->shape))
            return false;
        unrotate_rows(&rotator->rotation, task->engine, values, tensor->count);
    }
    bool has_offset = param_get(task->params, P_OFFSET);
    if (has_offset)
        add_row(param_row(task->params, P_OFFSET), task->engine, floats, values);
    size_t overflow = first_non_finite(task->engine, floats, true);
    if (overflow != NO_INDEX)
        return fail_on(task->account->error, INVALID_PARAMETER,
                       has_offset ? "offset" : "rotation_seed",
                       "%s would overflow float32 at position %zu",
                       has_offset ? "adding the offset" : "undoing the rotation", overflow);
    return true;
}

/* Changes the first `count` values of the output to a wider type, from the last one back. */
static void widen_in_place(const struct kernels *kernels, char *data, size_t count, enum dtype from,
                           enum dtype to)
{
    for (size_t end = count; end;) {
        size_t part = min_size(CHUNK, end);
        float floats[CHUNK];
        end -= part;
        kernels->widen[from](data + dtype_bytes(from, end), floats, part);
        for (size_t i = 0; i < part && to == DTYPE_FLOAT64; i++)
            ((double *)data)[end + i] = floats[i];
        if (to == DTYPE_FLOAT32)
            memcpy(data + dtype_bytes(to, end), floats, dtype_bytes(to, part));
    }
}

/* Gives the floats the type of output_dtype. Text has no types, so it gets the rounded values as
 * float32. */
static bool change_type(struct tensor_task *self, enum dtype *type)
{
    struct task *task = self->task;
    struct buffer *output = &self->conversion.output;
    size_t count = self->intake.tensor.count;
    enum dtype wanted = (enum dtype)param_choice(task->params, P_OUTPUT_DTYPE);
    enum dtype held = dtypes[wanted].bits == 16 ? wanted : DTYPE_FLOAT32;
    struct span floats = {DTYPE_FLOAT32, output->data, 0, count};
    if (held != DTYPE_FLOAT32 &&
        !narrow_values(task->engine->kernels, floats, held, output->data, NULL))
        return fail_on(task->account->error, INVALID_PARAMETER, "output_dtype",
                       "a value is too large for %s; give output_dtype=float32", dtypes[held].name);
    *type = task->wants_text ? DTYPE_FLOAT32 : wanted;
    if (*type == held)
        return true;
    if (!buffer_reserve(task->account, output, dtype_bytes(*type, count)))
        return false;
    widen_in_place(task->engine->kernels, output->data, count, held, *type);
    return true;
}

static bool finish(struct tensor_task *self)
{
    const struct params *params = self->task->params;
    if (self->task->body_is_lines && !convert_lines(self))
        return false;
    bool were_moved = param_get(params, P_ROTATION_SEED) || param_get(params, P_OFFSET);
    if (were_moved && !restore_rows(self))
        return false;
    enum dtype type;
    if (!change_type(self, &type))
        return false;
    report_float_output(self, type);
    return true;
}

const struct operation dequantize_operation = {
    .name = "dequantize",
    .params = ANY_INPUT_PARAMS | CODE_PARAMS | GRID_PARAMS | ROW_PARAMS | BIT(P_OUTPUT_DTYPE),
    /* What decided the codes, and nothing that describes the floats' file. */
    .inherits = CODE_PARAMS | GRID_PARAMS | BIT(P_ENSURE_MINIMUM_RANGE) | BIT(P_SYMMETRIC) |
                BIT(P_SHAPE) | BIT(P_ROTATION_SEED) | BIT(P_OFFSET) | BIT(P_ENCODING),
    .reads_codes = true,
    .open = one_or_many_open,
    .hooks = &(const struct tensor_hooks){sizeof(struct state), check, start, take_span, finish},
};
