/* 4-bit codes that are stored with 8 added, and a scale in the weights' own type. */
#include "engine/codecs/common.h"

/* A scale just fits both ends at FITS(1), since the codes run from -8 to 7. */
#define FITS(factor)                           \
    {                                          \
        (factor) * 7.5f / 8, (factor)*7.5f / 7 \
    }
static const struct stretch stretches[] = {
    FITS(1),     FITS(0.985f), FITS(1.015f), FITS(0.97f), FITS(1.03f), FITS(0.955f), FITS(1.05f),
    FITS(0.94f), FITS(1.07f),  FITS(0.92f),  FITS(1.09f), FITS(0.9f),  FITS(1.12f),  FITS(0.88f),
    FITS(1.15f), FITS(0.86f),  FITS(0.83f),  FITS(0.8f),  {0, 0}};

const struct codec int4_codec = {
    .encode = encode_in_batches,
    .code_type = DTYPE_INT4,
    .scale_type = SAME_AS_INPUT,
    .searches = SEARCHES_ON_REQUEST,
    .stretches = stretches,
    .fit = fit_symmetric,
    .pack_codes = pack_offset_int4,
    .pack_grids = pack_float_scales,
};
