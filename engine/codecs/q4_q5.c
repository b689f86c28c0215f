/* GGUF's Q4_0, Q4_1, Q5_0 and Q5_1. */
#include "engine/codecs/blocks.h"

struct q4_0 {
    float16 scale;
    uint8_t nibbles[GGUF_BLOCK / 2];
};
struct q4_1 {
    float16 scale, offset;
    uint8_t nibbles[GGUF_BLOCK / 2];
};
struct q5_0 {
    float16 scale;
    uint8_t fifth_bits[GGUF_BLOCK / 8], nibbles[GGUF_BLOCK / 2];
};
struct q5_1 {
    float16 scale, offset;
    uint8_t fifth_bits[GGUF_BLOCK / 8], nibbles[GGUF_BLOCK / 2];
};
static_assert(sizeof(struct q4_0) == 18 && sizeof(struct q4_1) == 20 && sizeof(struct q5_0) == 22 &&
                  sizeof(struct q5_1) == 24,
              "as in ggml");

/* Without importance, ggml's formula rounds by the float32 grid, and not by the stored grid. */
static void fit(struct chunk *chunk)
{
    if (chunk->format->importance) {
        fit_small_blocks(chunk);
        return;
    }
    struct levels levels = block_codec_of(chunk->format)->levels;
    bool has_offset = levels.lowest == 0;
    struct lanes lanes;
    chunk_open_lanes(chunk, 0, GGUF_BLOCK, &lanes);
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        float scale = pick(has_offset, (lanes.maxes[i] - lanes.mins[i]) / levels.highest,
                           lanes.peaks[i] / levels.lowest);
        /* Where the inverse overflows, every code is 0. */
        bool overflows = (scale != 0) & (fabsf(1 / scale) > FLT_MAX);
        chunk->scales[i] = round_to(DTYPE_FLOAT16, scale);
        chunk->offsets[i] = pick(has_offset, lanes.mins[i], 0);
        chunk->inverses[i] = pick((scale == 0) | overflows, 0, 1 / scale);
        chunk->biases[i] = pick(overflows, 0, 0.5f - levels.lowest);
    }
    float min = 0, max = 0;
    chunk->kernels->bounds(chunk->offsets, LANE_BLOCKS, &min, &max);
    storable(chunk, greater(-min, max));
    chunk->has_overflowed |= chunk->kernels->bounds(chunk->scales, LANE_BLOCKS, &min, &max);
}

/* The offsets of a block's members after the scale, with 0 for a member that the block lacks. */
struct places {
    size_t bytes, offset_at, fifth_bits_at, nibbles_at;
};

INLINE void pack(const struct chunk *chunk, uint8_t *block, struct places places)
{
    for (size_t i = 0; i < LANE_BLOCKS; i++, block += places.bytes) {
        const uint8_t *codes = chunk->codes + i * GGUF_BLOCK;
        store_float16(block, chunk->scales[i]);
        if (places.offset_at)
            store_float16(block + places.offset_at, round_to(DTYPE_FLOAT16, chunk->offsets[i]));
        pack_nibbles(codes, GGUF_BLOCK / 2, block + places.nibbles_at);
        for (size_t byte = 0; places.fifth_bits_at && byte < GGUF_BLOCK / 8; byte++) {
            uint64_t eight; /* the product gathers one bit of each byte in the top byte */
            memcpy(&eight, codes + 8 * byte, sizeof eight);
            block[places.fifth_bits_at + byte] =
                (uint8_t)((eight >> 4 & in_each_byte(1)) * UINT64_C(0x0102040810204080) >> 56);
        }
    }
}

INLINE void widen(const uint8_t *restrict block, float *restrict out, struct places places)
{
    uint8_t codes[GGUF_BLOCK];
    unpack_nibbles(block + places.nibbles_at, GGUF_BLOCK / 2, codes);
    for (size_t byte = 0; places.fifth_bits_at && byte < GGUF_BLOCK / 8; byte++) {
        /* Byte i of the word keeps bit i, and adding 0x7f carries that to its top. */
        uint64_t eight, spread = (in_each_byte(block[places.fifth_bits_at + byte]) &
                                  UINT64_C(0x8040201008040201)) +
                                 in_each_byte(0x7f);
        memcpy(&eight, codes + 8 * byte, sizeof eight);
        eight |= spread >> 3 & in_each_byte(16);
        memcpy(codes + 8 * byte, &eight, sizeof eight);
    }
    float scale = load_float16(block),
          offset = places.offset_at ? load_float16(block + places.offset_at) : 0;
    for (size_t i = 0; i < GGUF_BLOCK; i++)
        out[i] = places.offset_at
                     ? (float)codes[i] * scale + offset
                     : ((float)codes[i] - (places.fifth_bits_at ? 16.0f : 8.0f)) * scale;
}

#define DEFINE_CODEC(name, offset_at, fifth_bits_at, ...)                                      \
    static const struct places name##_places = {sizeof(struct name), offset_at, fifth_bits_at, \
                                                offsetof(struct name, nibbles)};               \
    static void pack_##name(const struct chunk *chunk, void *blocks)                           \
    {                                                                                          \
        pack(chunk, blocks, name##_places);                                                    \
    }                                                                                          \
    static void widen_##name(const void *block, float *out)                                    \
    {                                                                                          \
        widen(block, out, name##_places);                                                      \
    }                                                                                          \
    const struct block_codec name##_codec = {                                                  \
        BLOCK_STEPS(SEARCHES_WITH_IMPORTANCE, fit, round_to_levels, GGUF_BLOCK, struct name),  \
        pack_##name,                                                                           \
        widen_##name,                                                                          \
        GGUF_BLOCK,                                                                            \
        __VA_ARGS__,                                                                           \
        .refines = true};

DEFINE_CODEC(q4_0, 0, 0, {-8, 7, WHOLE_LEVELS},
             .peak_places = {-8, -8.3f, -7.7f, -8.6f, -7.4f, -7, -8.9f, 7, 7.3f, 6.7f, 7.6f, 6.3f})
DEFINE_CODEC(q4_1, offsetof(struct q4_1, offset), 0, {0, 15, WHOLE_LEVELS})
DEFINE_CODEC(q5_0, 0, offsetof(struct q5_0, fifth_bits), {-16, 15, WHOLE_LEVELS},
             .peak_places = {-16, -16.3f, -15.7f, -16.6f, -15.4f, -15, -16.9f, 15, 15.3f, 14.7f,
                             15.6f, 14.3f})
DEFINE_CODEC(q5_1, offsetof(struct q5_1, offset), offsetof(struct q5_1, fifth_bits),
             {0, 31, WHOLE_LEVELS})
