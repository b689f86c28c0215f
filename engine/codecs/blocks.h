/* The codecs of GGUF, which keep the scales among the codes, in blocks of a fixed size. */
#pragma once

#include "engine/codecs/chunk.h"
#include "engine/codecs/rounding.h"

/* A lane is a small block, or a part of a super-block. */
enum {
    GGUF_BLOCK = 32,
    GGUF_CHUNK = LANE_BLOCKS * GGUF_BLOCK,
    SUPER_BLOCK = 256,
    SUB_BLOCKS = SUPER_BLOCK / GGUF_BLOCK,
    SUPER_BLOCKS = GGUF_CHUNK / SUPER_BLOCK
};

struct block_codec {
    struct codec codec;
    size_t block_values, block_bytes;
    void (*pack_blocks)(const struct chunk *, void *blocks); /* all of a whole chunk */
    void (*widen_block)(const void *block, float *out);

    size_t grid_values;                      /* that share a scale: 32 or 16 */
    struct levels levels;                    /* those from 0 up have an offset too */
    float lowest_multiple, highest_multiple; /* of a super-block's unit */
    /* For levels on both sides of 0: where among them to try the peak. A 0 ends the list. */
    float peak_places[13];
    bool weighs_by_square; /* an error counts by its value's square, and not by its size */
    bool is_coarse;        /* with under 4 bits, a value's size counts for less */
    bool refines;          /* the best scale is fitted once more */
};

extern const struct block_codec f32_codec, f16_codec, bf16_codec, q8_0_codec, q4_0_codec,
    q4_1_codec, q5_0_codec, q5_1_codec, q2_k_codec, q3_k_codec, q4_k_codec, q5_k_codec, q6_k_codec,
    iq4_nl_codec, iq4_xs_codec, gguf_mxfp4_codec;

/* A codec's members up to its `block_bytes`. */
#define BLOCK_STEPS(when_it_searches, fit, round_values, values, block) \
    {when_it_searches, bytes_of_blocks, GGUF_BLOCK,           fit,      \
     round_values,     store_blocks,    .widen = widen_blocks},         \
        values, sizeof(block)
size_t bytes_of_blocks(const struct matrix_format *, enum part, size_t rows);
void store_blocks(struct chunk *), widen_blocks(const struct chunk *, float *out);

/* Sets the lanes to one side of a chunk's lanes, and weighs each value's error. */
void weigh_side(struct chunk *, size_t side, struct lanes *);
/* These two search. The first is for a float16 scale in each block. */
void fit_small_blocks(struct chunk *), fit_super_blocks(struct chunk *);
/* Each code is its value's level less the lowest, or in IQ4 that level's index. */
void round_to_levels(struct chunk *);

static inline const struct block_codec *block_codec_of(const struct matrix_format *format)
{
    return (const struct block_codec *)format->codec;
}

/* The nearest float16. One that overflows is noted in the chunk. */
INLINE float storable(struct chunk *chunk, float value)
{
    float rounded = round_to(DTYPE_FLOAT16, value);
    chunk->has_overflowed |= isinf(rounded) != 0;
    return rounded;
}

/* A unit that is not 0 never becomes 0 in float16. */
static inline float storable_unit(struct chunk *chunk, float unit)
{
    return storable(chunk, unit == 0 ? unit : copysignf(greater(fabsf(unit), 0x1p-24f), unit));
}

/* rintf() for small values, in a form that every CPU vectorises. */
INLINE float nearest_whole(float value)
{
    return value + 0x1.8p23f - 0x1.8p23f;
}

/* As bytes, since a block may lie at any address. */
typedef uint8_t float16[2];

INLINE void store_float16(float16 out, float storable_value)
{
    memcpy(out, &(uint16_t){float16_bits(storable_value)}, sizeof(float16));
}

float load_float16(const float16 in);

/* Byte i has the low four bits of code i, and above them those of code i + bytes. */
static inline void pack_nibbles(const uint8_t *restrict codes, size_t bytes, uint8_t *restrict out)
{
    for (size_t i = 0; i < bytes; i++)
        out[i] = (uint8_t)((codes[i] & 15) | codes[i + bytes] << 4);
}

static inline void unpack_nibbles(const uint8_t *restrict in, size_t bytes, uint8_t *restrict codes)
{
    for (size_t i = 0; i < bytes; i++) {
        codes[i] = in[i] & 15;
        codes[i + bytes] = in[i] >> 4;
    }
}

/* Packs bits `low` to `low + width` of 8 / width runs of 32 codes into 32 bytes. */
INLINE void pack_bit_planes(const uint8_t *restrict codes, unsigned low, unsigned width,
                            uint8_t *restrict out)
{
    uint64_t words[GGUF_BLOCK / 8] = {0}, run[GGUF_BLOCK / 8];
    for (unsigned place = 0; place < 8; place += width, codes += GGUF_BLOCK) {
        memcpy(run, codes, sizeof run);
        for (size_t i = 0; i < GGUF_BLOCK / 8; i++)
            words[i] |= (run[i] >> low & in_each_byte((uint8_t)((1 << width) - 1))) << place;
    }
    memcpy(out, words, sizeof words);
}

/* Sets those bits in codes that lack them. */
INLINE void add_bit_planes(const uint8_t *restrict in, unsigned low, unsigned width,
                           uint8_t *restrict codes)
{
    uint64_t words[GGUF_BLOCK / 8], run[GGUF_BLOCK / 8];
    memcpy(words, in, sizeof words);
    for (unsigned place = 0; place < 8; place += width, codes += GGUF_BLOCK) {
        memcpy(run, codes, sizeof run);
        for (size_t i = 0; i < GGUF_BLOCK / 8; i++)
            run[i] |= (words[i] >> place & in_each_byte((uint8_t)((1 << width) - 1))) << low;
        memcpy(codes, run, sizeof run);
    }
}

/* For a super-block with a signed scale for each 16 codes, and no offsets. */
INLINE void scale_codes(const uint8_t *restrict codes, float lowest, float unit,
                        const int8_t *multiples, float *restrict out)
{
    for (size_t sub = 0; sub < SUPER_BLOCK / 16; sub++) {
        float scale = unit * (float)multiples[sub];
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
        for (size_t i = 0; i < 16; i++)
            out[sub * 16 + i] = scale * ((float)codes[sub * 16 + i] + lowest);
    }
}
