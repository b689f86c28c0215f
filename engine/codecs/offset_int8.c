/* 8-bit codes that are stored with 128 added, and a scale in the weights' own type. */
#include "engine/codecs/common.h"

static void pack_codes(const struct kernels *kernels, const uint8_t *restrict codes, size_t count,
                       uint8_t *restrict out)
{
    (void)kernels;
    for (size_t i = 0; i < count; i++)
        out[i] = codes[i] ^ 0x80;
}

const struct codec offset_int8_codec = {
    .encode = encode_in_batches,
    .code_type = DTYPE_INT8,
    .scale_type = SAME_AS_INPUT,
    .fit = fit_symmetric,
    .pack_codes = pack_codes,
    .pack_grids = pack_float_scales,
};
