/*
 * GGUF's Q4_K and Q5_K, for 256 values in eight sub-blocks. Each of those has a scale and a negated
 * offset of 6 bits, in two units of float16. Then come any fifth bits, and the low four.
 */
#include "engine/codecs/lane_search.h"

enum { SUB_BLOCK = 32, SUB_BLOCKS = SUPER_BLOCK / SUB_BLOCK, HIGHEST_MULTIPLE = 63 };
enum { MULTIPLES_AT = 4, FIFTHS_AT = MULTIPLES_AT + 12, Q4_BYTES = 144, Q5_BYTES = 176 };

/* The first four of each kind get six bits of a byte. The others get the rest of those, and four
 * more. */
static void pack_multiples(const uint8_t *scales, const uint8_t *offsets, uint8_t *out)
{
    for (size_t i = 0; i < 4; i++) {
        out[i] = (uint8_t)(scales[i] | scales[i + 4] >> 4 << 6);
        out[i + 4] = (uint8_t)(offsets[i] | offsets[i + 4] >> 4 << 6);
        out[i + 8] = (uint8_t)((scales[i + 4] & 15) | offsets[i + 4] << 4);
    }
}

static void unpack_multiples(const uint8_t *in, uint8_t *scales, uint8_t *offsets)
{
    for (size_t i = 0; i < 4; i++) {
        scales[i] = in[i] & 63;
        offsets[i] = in[i + 4] & 63;
        scales[i + 4] = (uint8_t)(in[i] >> 6 << 4 | (in[i + 8] & 15));
        offsets[i + 4] = (uint8_t)(in[i + 4] >> 6 << 4 | in[i + 8] >> 4);
    }
}

/* The largest of a block's scales, and of its offsets, gets the highest multiple. */
static void choose_units(struct lane_chunk *chunk, const struct lane_grids *grids, size_t first,
                         uint8_t *block, struct multiples *of_scales, struct multiples *of_offsets)
{
    float scale = 0, offset = 0;
    for (size_t lane = first; lane < first + SUB_BLOCKS; lane++) {
        scale = greater(grids->scales[lane], scale);
        offset = greater(-grids->offsets[lane], offset);
    }
    scale = chunk_store_super_scale(chunk, scale / HIGHEST_MULTIPLE, block);
    offset = chunk_store_super_scale(chunk, offset / HIGHEST_MULTIPLE, block + 2);
    for (size_t lane = first; lane < first + SUB_BLOCKS; lane++) {
        of_scales->units[lane] = scale;
        of_offsets->units[lane] = -offset;
    }
}

static void pack_codes(const uint8_t *restrict codes, size_t bytes, uint8_t *restrict block)
{
    uint8_t *nibbles = block + bytes - SUPER_BLOCK / 2;
    for (size_t pair = 0; pair < SUB_BLOCKS / 2; pair++)
        pack_nibbles(codes + 2 * pair * SUB_BLOCK, SUB_BLOCK, nibbles + pair * SUB_BLOCK);
    if (bytes == Q4_BYTES)
        return;
    for (size_t i = 0; i < SUB_BLOCK; i += sizeof(uint64_t)) {
        uint64_t fifths = 0, eight;
        for (size_t sub = 0; sub < SUB_BLOCKS; sub++) {
            memcpy(&eight, codes + sub * SUB_BLOCK + i, sizeof eight);
            fifths |= (eight >> 4 & in_each_byte(1)) << sub;
        }
        memcpy(block + FIFTHS_AT + i, &fifths, sizeof fifths);
    }
}

static void encode_blocks(struct lane_chunk *chunk, uint8_t *blocks, size_t bytes)
{
    struct levels levels = {0, bytes == Q4_BYTES ? 15 : 31, WHOLE_LEVELS};
    struct multiples of_scales = {.highest = HIGHEST_MULTIPLE}, of_offsets = of_scales;
    struct lanes lanes;
    struct lane_grids grids;
    chunk_open_lanes(chunk, 0, SUB_BLOCK, &lanes);
    search_scales_and_offsets(chunk->kernels, &lanes, levels, &grids);
    for (size_t lane = 0; lane < LANE_BLOCKS; lane += SUB_BLOCKS)
        choose_units(chunk, &grids, lane, blocks + lane / SUB_BLOCKS * bytes, &of_scales,
                     &of_offsets);
    settle_on_multiples(chunk->kernels, &lanes, levels, &of_scales, &of_offsets, &grids);
    chunk_round(chunk, levels, SUB_BLOCK, grids.scales, grids.offsets);
    uint8_t scales[LANE_BLOCKS], offsets[LANE_BLOCKS];
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
        scales[lane] = (uint8_t)nearest_multiple(&of_scales, lane, grids.scales[lane], 0);
        offsets[lane] = (uint8_t)nearest_multiple(&of_offsets, lane, grids.offsets[lane], 0);
    }
    for (size_t lane = 0; lane < LANE_BLOCKS; lane += SUB_BLOCKS, blocks += bytes) {
        pack_multiples(scales + lane, offsets + lane, blocks + MULTIPLES_AT);
        pack_codes(chunk->codes + lane * SUB_BLOCK, bytes, blocks);
    }
}

INLINE void widen_block(const uint8_t *restrict block, size_t bytes, float *restrict out)
{
    uint8_t scales[SUB_BLOCKS], offsets[SUB_BLOCKS], codes[SUPER_BLOCK];
    unpack_multiples(block + MULTIPLES_AT, scales, offsets);
    const uint8_t *nibbles = block + bytes - SUPER_BLOCK / 2;
    for (size_t pair = 0; pair < SUB_BLOCKS / 2; pair++)
        unpack_nibbles(nibbles + pair * SUB_BLOCK, SUB_BLOCK, codes + 2 * pair * SUB_BLOCK);
    float scale_unit = load_float16(block), offset_unit = load_float16(block + 2);
    for (size_t sub = 0; sub < SUB_BLOCKS; sub++) {
        float scale = scale_unit * (float)scales[sub], offset = offset_unit * (float)offsets[sub];
        uint8_t bit = (uint8_t)(1 << sub);
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
        for (size_t i = 0; i < SUB_BLOCK; i++) {
            uint8_t code = codes[sub * SUB_BLOCK + i];
            if (bytes == Q5_BYTES)
                code |= block[FIFTHS_AT + i] & bit ? 16 : 0;
            out[sub * SUB_BLOCK + i] = scale * (float)code - offset;
        }
    }
}

#define DEFINE_CODEC(name, bytes)                                        \
    static void encode_##name(struct lane_chunk *chunk, uint8_t *blocks) \
    {                                                                    \
        encode_blocks(chunk, blocks, bytes);                             \
    }                                                                    \
    static void widen_##name(const uint8_t *block, float *out)           \
    {                                                                    \
        widen_block(block, bytes, out);                                  \
    }                                                                    \
    const struct codec name##_codec = {encode_in_chunks,                 \
                                       SEARCHES_ALWAYS,                  \
                                       SUPER_BLOCK,                      \
                                       bytes,                            \
                                       .encode_chunk = encode_##name,    \
                                       .widen_block = widen_##name};

DEFINE_CODEC(q4_k, Q4_BYTES)
DEFINE_CODEC(q5_k, Q5_BYTES)
