/* FP4 codes. A block's scale is a power of two, which is stored as a byte (E8M0). */
#include "engine/codecs/parts.h"
#include "engine/codecs/rounding.h"

static const struct stretch stretches[] = {{1, 1}, {0.5f, 0.5f}, {2, 2}, {0, 0}};

/* A peak of 1.75 times a power of two, or more, counts as the next power. */
INLINE float scale_for(enum dtype type, float peak)
{
    int32_t exponent = (int32_t)((bits_of(peak) + 0x200000) >> 23);
    float scale = e8m0_value((uint32_t)(exponent > 2 ? exponent - 2 : 0));
    if (type != DTYPE_FLOAT16)
        return pick(exponent >= 255, INFINITY, scale);
    /* llm-compressor rounds float16's own bits, which gives these for a subnormal peak. */
    float if_subnormal = pick(peak < 0x1.8p-15f, 1, 0x1p-16f);
    return pick(peak >= 0x1.cp15f, INFINITY, pick(peak < 0x1p-14f, if_subnormal, scale));
}

INLINE void fit_each(enum dtype type, struct ranges ranges, float *restrict scales)
{
    for (size_t i = 0; i < ranges.count; i++)
        scales[i] = scale_for(type, peak_of(ranges, i));
}

static void fit(const struct matrix_format *format, struct ranges ranges, struct grids grids)
{
    FOR_INPUT_TYPE(format->input_type, fit_each, ranges, grids.scales);
}

static void pack_grids(const struct matrix_format *format, struct grids grids, size_t first_block,
                       char *const parts[PARTS])
{
    (void)format;
    uint8_t *restrict out = (uint8_t *)parts[SCALES] + first_block;
    for (size_t i = 0; i < grids.count; i++)
        out[i] = (uint8_t)e8m0_byte(grids.scales[i]);
}

const struct part_codec mxfp4_codec = {{PART_STEPS(SEARCHES_WITH_IMPORTANCE)},
                                       DTYPE_E2M1,
                                       DTYPE_UINT8,
                                       fit,
                                       pack_grids,
                                       .stretches = stretches};
