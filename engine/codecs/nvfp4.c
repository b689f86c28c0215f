/* FP4 codes. A block's scale is stored as FP8, multiplied by one global scale for the matrix. */
#include "engine/codecs/parts.h"
#include "engine/codecs/rounding.h"

enum { HIGHEST_FP4 = 6, HIGHEST_FP8 = 448, FP8_MANTISSA_BITS = 3, FP8_LEAST_EXPONENT = -6 };

static const struct stretch stretches[] = {
    {1, 1},         {0.94f, 0.94f}, {1.06f, 1.06f}, {0.88f, 0.88f}, {1.13f, 1.13f},
    {1.2f, 1.2f},   {1.28f, 1.28f}, {1.36f, 1.36f}, {1.44f, 1.44f}, {1.52f, 1.52f},
    {1.61f, 1.61f}, {0.82f, 0.82f}, {0, 0}};

/* It takes the largest scale of any block to the highest value of FP8. */
static float global_scale_in(enum dtype type, float peak)
{
    float least_normal = type == DTYPE_FLOAT16 ? 0x1p-14f : FLT_MIN;
    float reciprocal = round_to(type, 1 / greater(peak, least_normal));
    return round_to(type, reciprocal * (HIGHEST_FP8 * HIGHEST_FP4));
}

static float global_scale(float peak, enum dtype input_type)
{
    float scale = global_scale_in(input_type, peak);
    /* Where float16 overflows, llm-compressor takes 1 and loses nearly all of the weights. */
    if (isinf(scale) && input_type == DTYPE_FLOAT16)
        scale = global_scale_in(DTYPE_FLOAT32, peak);
    return isinf(scale) ? 1 : scale;
}

INLINE float round_to_fp8(float size)
{
    return round_magnitude(lesser(size, HIGHEST_FP8), FP8_MANTISSA_BITS, 0x1p-6f);
}

INLINE void fit_each(enum dtype type, struct ranges ranges, float global, float *restrict scales)
{
    for (size_t i = 0; i < ranges.count; i++) {
        float stored = round_to_fp8(global * round_to(type, peak_of(ranges, i) / HIGHEST_FP4));
        scales[i] = pick(stored == 0, 0.125f, stored) / global; /* 0.125 is FP8's epsilon */
    }
}

static void fit(const struct matrix_format *format, struct ranges ranges, struct grids grids)
{
    FOR_INPUT_TYPE(format->input_type, fit_each, ranges, format->global_scale, grids.scales);
}

/* Undoing fit()'s division is off by far less than a step of FP8, so rounding finds its value. */
static void pack_grids(const struct matrix_format *format, struct grids grids, size_t first_block,
                       char *const parts[PARTS])
{
    uint8_t *restrict out = (uint8_t *)parts[SCALES] + first_block;
    float global = format->global_scale;
    for (size_t i = 0; i < grids.count; i++)
        out[i] = (uint8_t)minifloat_bits(round_to_fp8(grids.scales[i] * global), FP8_MANTISSA_BITS,
                                         FP8_LEAST_EXPONENT);
}

const struct part_codec nvfp4_codec = {
    {PART_STEPS(SEARCHES_ON_REQUEST), .global_scale = global_scale},
    DTYPE_E2M1,
    DTYPE_E4M3,
    fit,
    pack_grids,
    .divides_in_float32 = true,
    .stretches = stretches};
