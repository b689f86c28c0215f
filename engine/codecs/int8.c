/* Signed bytes, with a scale in the weights' own type. */
#include "engine/codecs/common.h"

const struct codec int8_codec = {
    .encode = encode_in_batches,
    .code_type = DTYPE_INT8,
    .scale_type = SAME_AS_INPUT,
    .fit = fit_symmetric,
    .pack_codes = pack_bytes_as_they_are,
    .pack_grids = pack_float_scales,
};
