/* The codecs whose only number for a block is a scale in the weights' own type. */
#include "engine/codecs/parts.h"
#include "engine/codecs/rounding.h"

INLINE void fit_each(enum dtype type, struct ranges ranges, float highest, float *restrict scales)
{
    for (size_t i = 0; i < ranges.count; i++)
        scales[i] = nonzero_scale(type, round_to(type, peak_of(ranges, i) / highest));
}

/* The peak gets the highest code. As in llm-compressor, that is 7.5 or 127.5 for integers. */
static void fit_symmetric(const struct matrix_format *format, struct ranges ranges,
                          struct grids grids)
{
    enum dtype codes = part_codec_of(format)->code_type;
    float highest = (float)dtypes[codes].highest + (is_minifloat(codes) ? 0 : 0.5f);
    FOR_INPUT_TYPE(format->input_type, fit_each, ranges, highest, grids.scales);
}

/* A scale just fits both ends at FITS(1), since the codes run from -8 to 7. */
#define FITS(factor)                           \
    {                                          \
        (factor) * 7.5f / 8, (factor)*7.5f / 7 \
    }
static const struct stretch stretches[] = {
    FITS(1),     FITS(0.985f), FITS(1.015f), FITS(0.97f), FITS(1.03f), FITS(0.955f), FITS(1.05f),
    FITS(0.94f), FITS(1.07f),  FITS(0.92f),  FITS(1.09f), FITS(0.9f),  FITS(1.12f),  FITS(0.88f),
    FITS(1.15f), FITS(0.86f),  FITS(0.83f),  FITS(0.8f),  {0, 0}};

#define WITH_CODES(type) type, SAME_AS_INPUT, fit_symmetric, .pack_grids = pack_float_scales

const struct part_codec fp8_codec = {{PART_STEPS(SEARCHES_NEVER)}, WITH_CODES(DTYPE_E4M3)},
                        int8_codec = {{PART_STEPS(SEARCHES_NEVER)}, WITH_CODES(DTYPE_INT8)},
                        offset_int8_codec = {{PART_STEPS(SEARCHES_NEVER)},
                                             WITH_CODES(DTYPE_INT8),
                                             .flipped_bits = 0x80},
                        int4_codec = {{PART_STEPS(SEARCHES_ON_REQUEST)},
                                      WITH_CODES(DTYPE_INT4),
                                      .flipped_bits = 0x88,
                                      .stretches = stretches};
