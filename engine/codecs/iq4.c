/* GGUF's IQ4_NL and IQ4_XS, whose codes pick from 16 uneven levels. */
#include "engine/codecs/blocks.h"

enum { MULTIPLE_BIAS = 32 };

struct iq4_nl {
    float16 scale;
    uint8_t nibbles[GGUF_BLOCK / 2];
};
struct iq4_xs {
    float16 unit;
    uint8_t multiple_tops[SUB_BLOCKS / 4], multiple_nibbles[SUB_BLOCKS / 2];
    uint8_t nibbles[SUB_BLOCKS][GGUF_BLOCK / 2];
};
static_assert(sizeof(struct iq4_nl) == 18 && sizeof(struct iq4_xs) == 136, "as in ggml");

static void widen_codes(const uint8_t *restrict nibbles, float scale, float *restrict out)
{
    for (size_t i = 0; i < GGUF_BLOCK / 2; i++) {
        out[i] = scale * (float)iq4_levels[nibbles[i] & 15];
        out[i + GGUF_BLOCK / 2] = scale * (float)iq4_levels[nibbles[i] >> 4];
    }
}

static void pack_nl(const struct chunk *chunk, void *out)
{
    struct iq4_nl *blocks = out;
    for (size_t i = 0; i < LANE_BLOCKS; i++) {
        store_float16(blocks[i].scale, chunk->scales[i]);
        pack_nibbles(chunk->codes + i * GGUF_BLOCK, GGUF_BLOCK / 2, blocks[i].nibbles);
    }
}

static void widen_nl(const void *in, float *out)
{
    const struct iq4_nl *block = in;
    widen_codes(block->nibbles, load_float16(block->scale), out);
}

static void pack_xs(const struct chunk *chunk, void *out)
{
    struct iq4_xs *block = memset(out, 0, SUPER_BLOCKS * sizeof *block);
    for (size_t i = 0, lane = 0; i < SUPER_BLOCKS; i++, block++) {
        store_float16(block->unit, chunk->scale_units[i]);
        for (size_t sub = 0; sub < SUB_BLOCKS; sub++, lane++) {
            unsigned stored = (unsigned)(chunk->scale_multiples[lane] + MULTIPLE_BIAS);
            block->multiple_tops[sub / 4] |= (uint8_t)(stored >> 4 << sub % 4 * 2);
            block->multiple_nibbles[sub / 2] |= (uint8_t)((stored & 15) << sub % 2 * 4);
            pack_nibbles(chunk->codes + lane * GGUF_BLOCK, GGUF_BLOCK / 2, block->nibbles[sub]);
        }
    }
}

static void widen_xs(const void *in, float *out)
{
    const struct iq4_xs *block = in;
    float unit = load_float16(block->unit);
    for (size_t sub = 0; sub < SUB_BLOCKS; sub++) {
        int stored = (block->multiple_tops[sub / 4] >> sub % 4 * 2 & 3) << 4 |
                     (block->multiple_nibbles[sub / 2] >> sub % 2 * 4 & 15);
        widen_codes(block->nibbles[sub], unit * (float)(stored - MULTIPLE_BIAS),
                    out + sub * GGUF_BLOCK);
    }
}

#define SEARCH                                                              \
    GGUF_BLOCK, {-127, 113, IQ4_LEVELS}, -MULTIPLE_BIAS, MULTIPLE_BIAS - 1, \
        {-133, -130, -127, -124, -121, 113, 118, 123}, .refines = true

const struct block_codec iq4_nl_codec = {
    BLOCK_STEPS(SEARCHES_ALWAYS, fit_small_blocks, round_to_levels, GGUF_BLOCK, struct iq4_nl),
    pack_nl, widen_nl, SEARCH};
const struct block_codec iq4_xs_codec = {
    BLOCK_STEPS(SEARCHES_ALWAYS, fit_super_blocks, round_to_levels, SUPER_BLOCK, struct iq4_xs),
    pack_xs, widen_xs, SEARCH};
