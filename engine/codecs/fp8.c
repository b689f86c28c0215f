/* FP8 codes (E4M3), with a scale in the weights' own type. */
#include "engine/codecs/common.h"

const struct codec fp8_codec = {
    .encode = encode_in_batches,
    .code_type = DTYPE_E4M3,
    .scale_type = SAME_AS_INPUT,
    .fit = fit_symmetric,
    .pack_codes = pack_bytes_as_they_are,
    .pack_grids = pack_float_scales,
};
