/* GGUF's Q8_0. */
#include "engine/codecs/blocks.h"

struct q8_0 {
    float16 scale;
    int8_t codes[GGUF_BLOCK];
};
static_assert(sizeof(struct q8_0) == 34, "as in ggml");

static void fit(struct chunk *chunk)
{
    struct lanes lanes;
    chunk_open_lanes(chunk, 0, GGUF_BLOCK, &lanes);
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        float scale = fabsf(lanes.peaks[i]) / INT8_MAX;
        chunk->scales[i] = storable(chunk, scale);
        chunk->inverses[i] = isinf(1 / scale) ? 0 : 1 / scale;
    }
}

static void round_values(struct chunk *chunk)
{
    static const lane_row zeros;
    struct block_rounding rounding = {ROUND_TO_INT8, GGUF_BLOCK,      LANE_BLOCKS, INT8_MAX,
                                      zeros,         chunk->inverses, zeros};
    chunk->kernels->round_blocks(chunk->values, &rounding, chunk->codes);
}

static void pack(const struct chunk *chunk, void *out)
{
    struct q8_0 *blocks = out;
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        store_float16(blocks[i].scale, chunk->scales[i]);
        memcpy(blocks[i].codes, chunk->codes + i * GGUF_BLOCK, GGUF_BLOCK);
    }
}

static void widen(const void *restrict in, float *restrict out)
{
    const struct q8_0 *block = in;
    float scale = load_float16(block->scale);
    for (size_t i = 0; i < GGUF_BLOCK; i++)
        out[i] = (float)block->codes[i] * scale;
}

const struct block_codec q8_0_codec = {
    BLOCK_STEPS(SEARCHES_NEVER, fit, round_values, GGUF_BLOCK, struct q8_0), pack,
    .widen_block = widen};
