/* Floats in; the floats that survive quantization out. */
#include "api/ops/tensor_task.h"
#include "engine/values.h"

/* TensorFlow's callers must pass a range even when it is not used, and pass 0 and 0 for that. */
static bool is_placeholder(struct floats bounds)
{
    for (size_t i = 0; i < bounds.count; i++)
        if (bounds.items[i] != 0)
            return false;
    return true;
}

static bool check_range_is_not_dropped(const struct params *params)
{
    if (param_get(params, P_RANGE_GIVEN) || (is_placeholder(param_floats(params, P_INPUT_MIN)) &&
                                             is_placeholder(param_floats(params, P_INPUT_MAX))))
        return true;
    return fail_on(
        params->account->error, MISSING_PARAMETER, "range_given",
        "input_min and input_max count only with range_given=true; add that to use them, "
        "or range_given=false to take the range from the data");
}

static bool check(struct tensor_task *self)
{
    const struct params *params = self->task->params;
    bool range_given = param_flag(params, P_RANGE_GIVEN);
    struct quantizer quantizer = {
        .mode = &round_trip_mode,
        .type = DTYPE_FLOAT32,
        .rounding = (enum rounding)param_choice(params, P_ROUND_TRIP_ROUND_MODE),
        .narrow_range = param_flag(params, P_NARROW_RANGE),
        .num_bits = (int)param_number(params, P_NUM_BITS),
        .signed_input = param_flag(params, P_SIGNED_INPUT),
        .range_given = range_given,
    };
    self->output_bits = 32;
    self->intake.needs.keeps_values = !range_given;
    if (!range_given) {
        if (!check_range_is_not_dropped(params))
            return false;
        return conversion_check_quantizer(&self->conversion, quantizer, PARAMS, PARAMS);
    }
    for (enum param id = P_INPUT_MIN; id <= P_INPUT_MAX; id++)
        if (!param_get(params, id))
            return fail_on(self->task->account->error, MISSING_PARAMETER, param_specs[id].name,
                           "range_given is true, so %s is required", param_specs[id].name);
    return conversion_check_quantizer(&self->conversion, quantizer, P_INPUT_MIN, P_INPUT_MAX);
}

static bool finish(struct tensor_task *self)
{
    if (!convert_kept(self))
        return false;
    struct span output = {DTYPE_FLOAT32, self->conversion.output.data, 0,
                          self->intake.tensor.count};
    size_t overflow = first_non_finite(self->task->engine, output, true);
    if (overflow != NO_INDEX)
        return fail(
            self->task->account->error, INVALID_PARAMETER,
            "under this range the result at position %zu is not finite; give a range of "
            "ordinary size with range_given=true, and signed_input=true for negative values",
            overflow);
    report_float_output(self, DTYPE_FLOAT32);
    return true;
}

const struct operation quantize_and_dequantize_operation = {
    .name = "quantize_and_dequantize",
    .params = FLOAT_INPUT_PARAMS | BIT(P_INPUT_MIN) | BIT(P_INPUT_MAX) | BIT(P_SIGNED_INPUT) |
              BIT(P_NUM_BITS) | BIT(P_RANGE_GIVEN) | BIT(P_ROUND_TRIP_ROUND_MODE) |
              BIT(P_NARROW_RANGE) | BIT(P_AXIS),
    .open = tensor_task_open,
    .hooks = &(const struct tensor_hooks){sizeof(struct tensor_task), check, start_conversion,
                                          convert_or_observe, finish},
};
