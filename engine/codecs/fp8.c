/* FP8 codes (E4M3), with a scale in the weights' own type. */
#include "engine/codecs/common.h"

/* Floats gain nothing by clipping, but a larger scale moves their uneven steps about. */
static const float search_factors[] = {1.09f, 1.19f, 1.3f, 1.41f, 1.54f, 1.68f, 1.83f, 0};

const struct codec fp8_codec = {
    .encode = encode_in_batches,
    .code_type = DTYPE_E4M3,
    .scale_type = SAME_AS_INPUT,
    .search_factors = search_factors,
    .fit = fit_symmetric,
    .pack_codes = pack_bytes_as_they_are,
    .pack_grids = pack_float_scales,
};
