/* Floats in; the floats of TensorFlow's fake quantization out. */
#include "api/ops/tensor_task.h"

static bool check_not_empty(const struct params *params)
{
    struct floats mins = param_floats(params, P_MIN), maxes = param_floats(params, P_MAX);
    if (!mins.count || !maxes.count)
        return true;
    for (size_t i = 0; i < max_size(mins.count, maxes.count); i++)
        if (floats_for_slice(mins, i) == floats_for_slice(maxes, i) &&
            floats_for_slice(mins, i) != 0)
            return fail_on(
                params->account->error, INVALID_PARAMETER, "min",
                "min and max are both %s at position %zu; min must be below max, unless both are 0",
                spelt(floats_for_slice(mins, i)).text, i);
    return true;
}

static bool check(struct tensor_task *self)
{
    const struct params *params = self->task->params;
    struct quantizer quantizer = {
        .mode = &fake_quant_mode,
        .type = DTYPE_FLOAT32,
        .narrow_range = param_flag(params, P_NARROW_RANGE),
        .num_bits = (int)param_number(params, P_FAKE_NUM_BITS),
        .divides = param_choice(params, P_VARIANT) == VARIANT_VARS,
    };
    self->output_bits = 32;
    if (!conversion_check_quantizer(&self->conversion, quantizer, P_MIN, P_MAX))
        return false;
    return check_not_empty(params);
}

static bool finish(struct tensor_task *self)
{
    report_float_output(self, DTYPE_FLOAT32);
    return true;
}

const struct operation fake_quant_operation = {
    .name = "fake_quant",
    .params = FLOAT_INPUT_PARAMS | BIT(P_MIN) | BIT(P_MAX) | BIT(P_FAKE_NUM_BITS) |
              BIT(P_NARROW_RANGE) | BIT(P_AXIS) | BIT(P_VARIANT),
    .open = tensor_task_open,
    .hooks = &(const struct tensor_hooks){sizeof(struct tensor_task), check, start_conversion,
                                          convert_or_observe, finish},
};
