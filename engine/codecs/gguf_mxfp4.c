/* GGUF's MXFP4, for 32 values: a byte for a power of two, and then their FP4 codes. */
#include "engine/codecs/lane_chunk.h"

enum { VALUES = 32, BYTES = 1 + VALUES / 2 };

static void widen_block(const uint8_t *restrict block, float *restrict out)
{
    static const float levels[] = {0, 0.5f,  1,  1.5f,  2,  3,  4,  6,
                                   0, -0.5f, -1, -1.5f, -2, -3, -4, -6};
    uint8_t codes[VALUES];
    unpack_nibbles(block + 1, VALUES / 2, codes);
    for (size_t i = 0; i < VALUES; i++)
        out[i] = levels[codes[i]] * e8m0_value(block[0]);
}

const struct codec gguf_mxfp4_codec = {
    .block_values = VALUES, .block_bytes = BYTES, .widen_block = widen_block};
