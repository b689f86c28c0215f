/* 4-bit codes that are stored with 8 added, and a scale in the weights' own type. */
#include "engine/codecs/common.h"

static const float search_factors[] = {1.04f, 0.96f, 0.92f, 0.88f, 0.84f, 0.79f, 0.73f, 0};

const struct codec int4_codec = {
    .encode = encode_in_batches,
    .code_type = DTYPE_INT4,
    .scale_type = SAME_AS_INPUT,
    .search_factors = search_factors,
    .fit = fit_symmetric,
    .pack_codes = pack_offset_int4,
    .pack_grids = pack_float_scales,
};
