#include "engine/codecs/common.h"

#include "engine/codecs/rounding.h"

INLINE void fit_each(enum dtype type, struct ranges ranges, float highest, float *restrict scales)
{
    for (size_t i = 0; i < ranges.count; i++)
        scales[i] = nonzero_scale(type, round_to(type, peak_of(ranges, i) / highest));
}

void fit_symmetric(const struct matrix_format *format, struct ranges ranges, struct grids grids)
{
    enum dtype codes = format->codec->code_type;
    float highest = (float)dtypes[codes].highest + (is_minifloat(codes) ? 0 : 0.5f);
    FOR_INPUT_TYPE(format->input_type, fit_each, ranges, highest, grids.scales);
}

void pack_bytes_as_they_are(const struct kernels *kernels, const uint8_t *codes, size_t count,
                            uint8_t *out)
{
    (void)kernels;
    memcpy(out, codes, count);
}

void pack_two_to_a_byte(const struct kernels *kernels, const uint8_t *codes, size_t count,
                        uint8_t *out)
{
    kernels->pack(codes, out, count);
}

void pack_offset_int4(const struct kernels *kernels, const uint8_t *codes, size_t count,
                      uint8_t *out)
{
    kernels->pack(codes, out, count);
    for (size_t i = 0; i < count / 2; i++)
        out[i] ^= 0x88; /* flipping a sign bit adds half the range */
}

void pack_float_scales(const struct matrix_format *format, struct grids grids, size_t first_block,
                       char *const parts[PARTS])
{
    enum dtype type = format->input_type;
    char *out = parts[SCALES] + dtype_bytes(type, first_block);
    if (type == DTYPE_FLOAT32) {
        memcpy(out, grids.scales, grids.count * sizeof(float));
        return;
    }
    for (size_t i = 0; i < grids.count; i++) {
        uint16_t bits =
            (uint16_t)(type == DTYPE_BFLOAT16 ? bits_of(grids.scales[i]) >> 16
                                              : minifloat_bits(grids.scales[i], 10, -14));
        memcpy(out + i * sizeof bits, &bits, sizeof bits);
    }
}
