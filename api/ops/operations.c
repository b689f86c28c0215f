#include "api/ops/operations.h"

const struct operation *const operations[] = {
    &quantize_operation,
    &dequantize_operation,
    &quantize_and_dequantize_operation,
    &calibrate_operation,
    &evaluate_operation,
    &fake_quant_operation,
    &quantize_checkpoint_operation,
    NULL,
};
