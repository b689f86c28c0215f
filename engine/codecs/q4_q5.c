/*
 * GGUF's Q4_0, Q4_1, Q5_0 and Q5_1, for 32 values: a float16 scale, in the _1 types a float16
 * offset, in the Q5 types a word of fifth bits, and then 16 bytes of the low four.
 */
#include "engine/codecs/lane_search.h"

enum { VALUES = 32 };

struct variant {
    size_t bits;
    bool has_offset;
};

INLINE size_t bytes_of_block(struct variant variant)
{
    return (variant.has_offset ? 4 : 2) + variant.bits * VALUES / 8;
}

INLINE struct levels levels_of(struct variant variant)
{
    float count = (float)(1 << variant.bits), lowest = variant.has_offset ? 0 : -count / 2;
    return (struct levels){lowest, lowest + count - 1, WHOLE_LEVELS};
}

/* For the types without an offset, when there is importance. */
static const struct scale_search search_in_4_bits = {
    .levels = {-8, 7, WHOLE_LEVELS},
    .peak_places = {-8, -8.3f, -7.7f, -8.6f, -7.4f, -7, -8.9f, 7, 7.3f, 6.7f, 7.6f, 6.3f},
    .refines = true};
static const struct scale_search search_in_5_bits = {.levels = {-16, 15, WHOLE_LEVELS},
                                                     .peak_places = {-16, -16.3f, -15.7f, -16.6f,
                                                                     -15.4f, -15, -16.9f, 15, 15.3f,
                                                                     14.7f, 15.6f, 14.3f},
                                                     .refines = true};

/* ggml's formula rounds the values by the scale in float32, and not as it is stored. */
INLINE void round_by_formula(struct lane_chunk *chunk, const struct lanes *lanes,
                             struct variant variant, struct lane_grids *grids)
{
    struct levels levels = levels_of(variant);
    lane_row inverses, biases;
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        float scale = variant.has_offset ? (lanes->maxes[i] - lanes->mins[i]) / levels.highest
                                         : lanes->peaks[i] / levels.lowest;
        /* Where the inverse overflows, every code is 0. */
        bool overflows = (scale != 0) & (fabsf(1 / scale) > FLT_MAX);
        grids->scales[i] = scale;
        grids->offsets[i] = variant.has_offset ? lanes->mins[i] : 0;
        inverses[i] = pick((scale == 0) | overflows, 0, 1 / scale);
        biases[i] = pick(overflows, 0, 0.5f - levels.lowest);
    }
    struct block_rounding rounding = {
        ROUND_BY_BIAS,  VALUES,   LANE_BLOCKS, levels.highest - levels.lowest,
        grids->offsets, inverses, biases};
    chunk->kernels->round_blocks(chunk->values, &rounding, chunk->codes);
}

/* Gathers one bit from each of eight bytes. */
INLINE uint8_t fifth_bits(const uint8_t *codes)
{
    uint64_t bytes;
    memcpy(&bytes, codes, sizeof bytes);
    return (uint8_t)((bytes >> 4 & in_each_byte(1)) * UINT64_C(0x0102040810204080) >> 56);
}

INLINE void encode_variant(struct lane_chunk *chunk, uint8_t *blocks, struct variant variant)
{
    struct lanes lanes;
    struct lane_grids grids;
    chunk_open_lanes(chunk, 0, VALUES, &lanes);
    if (!chunk->has_importance)
        round_by_formula(chunk, &lanes, variant, &grids);
    else if (variant.has_offset)
        search_scales_and_offsets(chunk->kernels, &lanes, levels_of(variant), &grids);
    else
        search_scales(chunk->kernels, &lanes,
                      variant.bits == 4 ? &search_in_4_bits : &search_in_5_bits, &grids);
    size_t bytes = bytes_of_block(variant);
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        grids.scales[i] = chunk_store_float16(chunk, grids.scales[i], blocks + i * bytes);
        if (variant.has_offset)
            grids.offsets[i] = chunk_store_float16(chunk, grids.offsets[i], blocks + i * bytes + 2);
    }
    if (chunk->has_importance)
        chunk_round(chunk, levels_of(variant), VALUES, grids.scales, grids.offsets);
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        uint8_t *nibbles = blocks + (i + 1) * bytes - VALUES / 2, *fifths = nibbles - VALUES / 8;
        pack_nibbles(chunk->codes + i * VALUES, VALUES / 2, nibbles);
        for (size_t byte = 0; variant.bits == 5 && byte < VALUES / 8; byte++)
            fifths[byte] = fifth_bits(chunk->codes + i * VALUES + 8 * byte);
    }
}

INLINE void widen_variant(const uint8_t *restrict block, float *restrict out,
                          struct variant variant)
{
    const uint8_t *nibbles = block + bytes_of_block(variant) - VALUES / 2,
                  *fifths = nibbles - VALUES / 8;
    uint8_t codes[VALUES];
    unpack_nibbles(nibbles, VALUES / 2, codes);
    for (size_t byte = 0; variant.bits == 5 && byte < VALUES / 8; byte++) {
        /* Byte i of the word keeps bit i, and adding 0x7f carries that to its top. */
        uint64_t eight, spread = (in_each_byte(fifths[byte]) & UINT64_C(0x8040201008040201)) +
                                 in_each_byte(0x7f);
        memcpy(&eight, codes + 8 * byte, sizeof eight);
        eight |= spread >> 3 & in_each_byte(16);
        memcpy(codes + 8 * byte, &eight, sizeof eight);
    }
    float scale = load_float16(block), offset = variant.has_offset ? load_float16(block + 2) : 0;
    for (size_t i = 0; i < VALUES; i++)
        out[i] = variant.has_offset ? (float)codes[i] * scale + offset
                                    : ((float)codes[i] + levels_of(variant).lowest) * scale;
}

#define DEFINE_CODEC(name, bits, has_offset, bytes)                        \
    static void encode_##name(struct lane_chunk *chunk, uint8_t *blocks)   \
    {                                                                      \
        encode_variant(chunk, blocks, (struct variant){bits, has_offset}); \
    }                                                                      \
    static void widen_##name(const uint8_t *block, float *out)             \
    {                                                                      \
        widen_variant(block, out, (struct variant){bits, has_offset});     \
    }                                                                      \
    const struct codec name##_codec = {encode_in_chunks,                   \
                                       SEARCHES_WITH_IMPORTANCE,           \
                                       VALUES,                             \
                                       bytes,                              \
                                       .encode_chunk = encode_##name,      \
                                       .widen_block = widen_##name};

DEFINE_CODEC(q4_0, 4, false, 18)
DEFINE_CODEC(q4_1, 4, true, 20)
DEFINE_CODEC(q5_0, 5, false, 22)
DEFINE_CODEC(q5_1, 5, true, 24)
