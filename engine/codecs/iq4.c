/*
 * GGUF's IQ4 types, whose codes pick from 16 uneven levels. IQ4_NL has a float16 scale for 32
 * values. IQ4_XS has a unit in float16 for 256, and a multiple of it in 6 bits for each 32.
 */
#include "engine/codecs/lane_search.h"

enum { VALUES = 32, NL_BYTES = 2 + VALUES / 2 };
enum {
    SUB_BLOCKS = SUPER_BLOCK / VALUES,
    TOPS_AT = 2,
    LOWS_AT = 4,
    CODES_AT = 8,
    XS_BYTES = 136,
    MULTIPLE_BIAS = 32
};

static const struct scale_search search = {
    .levels = {-127, 113, IQ4_LEVELS},
    .peak_places = {-133, -130, -127, -124, -121, 113, 118, 123},
    .refines = true};

static void widen_codes(const uint8_t *restrict nibbles, float scale, float *restrict out)
{
    for (size_t i = 0; i < VALUES / 2; i++) {
        out[i] = scale * (float)iq4_levels[nibbles[i] & 15];
        out[i + VALUES / 2] = scale * (float)iq4_levels[nibbles[i] >> 4];
    }
}

static void encode_nl(struct lane_chunk *chunk, uint8_t *blocks)
{
    struct lanes lanes;
    struct lane_grids grids;
    chunk_open_lanes(chunk, 0, VALUES, &lanes);
    search_scales(chunk->kernels, &lanes, &search, &grids);
    for (size_t i = 0; i < LANE_BLOCKS; i++)
        grids.scales[i] = chunk_store_float16(chunk, grids.scales[i], blocks + i * NL_BYTES);
    chunk_round(chunk, search.levels, VALUES, grids.scales, NULL);
    for (size_t i = 0; i < LANE_BLOCKS; i++)
        pack_nibbles(chunk->codes + i * VALUES, VALUES / 2, blocks + i * NL_BYTES + 2);
}

static void widen_nl(const uint8_t *block, float *out)
{
    widen_codes(block + 2, load_float16(block), out);
}

static void encode_xs(struct lane_chunk *chunk, uint8_t *blocks)
{
    struct multiples multiples = {.lowest = -MULTIPLE_BIAS, .highest = MULTIPLE_BIAS - 1};
    struct lanes lanes;
    struct lane_grids grids;
    chunk_open_lanes(chunk, 0, VALUES, &lanes);
    search_scales(chunk->kernels, &lanes, &search, &grids);
    for (size_t first = 0; first < LANE_BLOCKS; first += SUB_BLOCKS) {
        uint8_t *block = blocks + first / SUB_BLOCKS * XS_BYTES;
        memset(block, 0, CODES_AT);
        float unit =
            choose_signed_unit(chunk, grids.scales + first, SUB_BLOCKS, multiples.lowest, block);
        for (size_t lane = first; lane < first + SUB_BLOCKS; lane++)
            multiples.units[lane] = unit;
    }
    settle_on_multiples(chunk->kernels, &lanes, search.levels, &multiples, NULL, &grids);
    chunk_round(chunk, search.levels, VALUES, grids.scales, NULL);
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
        uint8_t *block = blocks + lane / SUB_BLOCKS * XS_BYTES;
        size_t sub = lane % SUB_BLOCKS;
        unsigned stored =
            (unsigned)(nearest_multiple(&multiples, lane, grids.scales[lane], 0) + MULTIPLE_BIAS);
        block[TOPS_AT + sub / 4] |= (uint8_t)(stored >> 4 << sub % 4 * 2);
        block[LOWS_AT + sub / 2] |= (uint8_t)((stored & 15) << sub % 2 * 4);
        pack_nibbles(chunk->codes + lane * VALUES, VALUES / 2,
                     block + CODES_AT + sub * (VALUES / 2));
    }
}

static void widen_xs(const uint8_t *block, float *out)
{
    float unit = load_float16(block);
    for (size_t sub = 0; sub < SUB_BLOCKS; sub++) {
        int stored = (block[TOPS_AT + sub / 4] >> sub % 4 * 2 & 3) << 4 |
                     (block[LOWS_AT + sub / 2] >> sub % 2 * 4 & 15);
        widen_codes(block + CODES_AT + sub * (VALUES / 2), unit * (float)(stored - MULTIPLE_BIAS),
                    out + sub * VALUES);
    }
}

const struct codec iq4_nl_codec = {
    encode_in_chunks, SEARCHES_ALWAYS,           VALUES,
    NL_BYTES,         .encode_chunk = encode_nl, .widen_block = widen_nl};
const struct codec iq4_xs_codec = {
    encode_in_chunks, SEARCHES_ALWAYS,           SUPER_BLOCK,
    XS_BYTES,         .encode_chunk = encode_xs, .widen_block = widen_xs};
