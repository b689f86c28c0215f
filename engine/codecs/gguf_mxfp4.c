/* GGUF's MXFP4. */
#include "engine/codecs/blocks.h"

struct mxfp4 {
    uint8_t exponent, nibbles[GGUF_BLOCK / 2];
};
static_assert(sizeof(struct mxfp4) == 17, "as in ggml");

static void widen(const void *restrict in, float *restrict out)
{
    static const float levels[] = {0, 0.5f,  1,  1.5f,  2,  3,  4,  6,
                                   0, -0.5f, -1, -1.5f, -2, -3, -4, -6};
    const struct mxfp4 *block = in;
    uint8_t codes[GGUF_BLOCK];
    unpack_nibbles(block->nibbles, GGUF_BLOCK / 2, codes);
    for (size_t i = 0; i < GGUF_BLOCK; i++)
        out[i] = levels[codes[i]] * e8m0_value(block->exponent);
}

const struct block_codec gguf_mxfp4_codec = {
    BLOCK_STEPS(SEARCHES_NEVER, NULL, NULL, GGUF_BLOCK, struct mxfp4), .widen_block = widen};
