/* GGUF's Q8_0: a float16 scale, and 32 signed bytes. */
#include "engine/codecs/lane_chunk.h"

enum { VALUES = 32, BYTES = 2 + VALUES };

static void encode_chunk(struct lane_chunk *chunk, uint8_t *blocks)
{
    static const lane_row zeros;
    struct lanes lanes;
    lane_row inverses;
    chunk_open_lanes(chunk, 0, VALUES, &lanes);
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        float scale = fabsf(lanes.peaks[i]) / INT8_MAX;
        chunk_store_float16(chunk, scale, blocks + i * BYTES);
        inverses[i] = isinf(1 / scale) ? 0 : 1 / scale;
    }
    struct block_rounding rounding = {ROUND_TO_INT8, VALUES,   LANE_BLOCKS, INT8_MAX,
                                      zeros,         inverses, zeros};
    chunk->kernels->round_blocks(chunk->values, &rounding, chunk->codes);
    for (size_t i = 0; i < LANE_BLOCKS; i++)
        memcpy(blocks + i * BYTES + 2, chunk->codes + i * VALUES, VALUES);
}

static void widen_block(const uint8_t *restrict block, float *restrict out)
{
    float scale = load_float16(block);
    for (size_t i = 0; i < VALUES; i++)
        out[i] = (float)(int8_t)block[2 + i] * scale;
}

const struct codec q8_0_codec = {
    encode_in_chunks,          SEARCHES_NEVER, VALUES, BYTES, .encode_chunk = encode_chunk,
    .widen_block = widen_block};
