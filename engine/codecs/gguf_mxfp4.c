/* GGUF's MXFP4. */
#include "engine/codecs/blocks.h"

struct mxfp4 {
    uint8_t exponent, nibbles[GGUF_BLOCK / 2];
};
static_assert(sizeof(struct mxfp4) == 17, "as in ggml");

/* ggml's formula: the peak's power of two, as log2f() rounds it, becomes FP4's largest. */
static void fit(struct chunk *chunk)
{
    struct lanes lanes;
    chunk_open_lanes(chunk, 0, GGUF_BLOCK, &lanes);
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        float power = floorf((float)log2(fabs((double)lanes.peaks[i])));
        chunk->scales[i] =
            lesser(greater(power - 2 + 127, 0), 252); /* the exponent, as it is stored */
        chunk->inverses[i] = 1 / e8m0_value((uint8_t)chunk->scales[i]);
    }
}

static void round_values(struct chunk *chunk)
{
    static const lane_row zeros;
    struct block_rounding rounding = {ROUND_TO_FP4, GGUF_BLOCK,      LANE_BLOCKS, 0,
                                      zeros,        chunk->inverses, zeros};
    chunk->kernels->round_blocks(chunk->values, &rounding, chunk->codes);
}

static void pack(const struct chunk *chunk, void *out)
{
    struct mxfp4 *blocks = out;
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        blocks[i].exponent = (uint8_t)chunk->scales[i];
        pack_nibbles(chunk->codes + i * GGUF_BLOCK, GGUF_BLOCK / 2, blocks[i].nibbles);
    }
}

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
    BLOCK_STEPS(SEARCHES_NEVER, fit, round_values, GGUF_BLOCK, struct mxfp4), pack,
    .widen_block = widen};
