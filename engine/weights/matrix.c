#include "engine/weights/matrix.h"

enum { BAND_VALUES = 1 << 13 };

enum dtype matrix_scale_type(const struct matrix_plan *plan)
{
    enum weight_rule rule = plan->scheme->rule;
    return rule == WEIGHTS_NVFP4   ? DTYPE_E4M3
           : rule == WEIGHTS_MXFP4 ? DTYPE_UINT8
                                   : plan->precision;
}

size_t matrix_part_bytes(const struct matrix_plan *plan, enum part part, size_t rows)
{
    size_t blocks_across = plan->columns / plan->block_columns;
    if (part == CODES)
        return dtype_bytes(plan->scheme->codes, rows * plan->columns);
    if (part == SCALES)
        return dtype_bytes(matrix_scale_type(plan),
                           rows / plan->scheme->block_rows * blocks_across);
    return plan->scheme->rule == WEIGHTS_ASYMMETRIC
               ? divide_up(rows, ZERO_POINTS_PER_WORD) * blocks_across * sizeof(uint32_t)
               : 0;
}

size_t matrix_band_rows(const struct matrix_plan *plan)
{
    size_t unit =
        plan->scheme->rule == WEIGHTS_ASYMMETRIC ? ZERO_POINTS_PER_WORD : plan->scheme->block_rows;
    return divide_up(BAND_VALUES, unit * plan->columns) * unit;
}

static float scale_in(enum dtype precision, float peak)
{
    float reciprocal =
        narrow(1 / greater(peak, precision == DTYPE_FLOAT16 ? 0x1p-14f : FLT_MIN), precision);
    return narrow(reciprocal * (float)(dtypes[DTYPE_E4M3].highest * dtypes[DTYPE_E2M1].highest),
                  precision);
}

float nvfp4_global_scale(float peak, enum dtype precision)
{
    float scale = scale_in(precision, peak);
    if (isinf(scale) &&
        precision == DTYPE_FLOAT16) /* llm-compressor takes 1, and loses nearly all */
        scale = scale_in(DTYPE_FLOAT32, peak);
    return isinf(scale) ? 1 : scale;
}
