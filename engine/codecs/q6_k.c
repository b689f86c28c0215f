/*
 * GGUF's Q6_K, for 256 values: the low four bits of each code, their top two, a signed byte for the
 * scale of every 16 values, and the unit of those in float16.
 */
#include "engine/codecs/lane_search.h"

enum { SUB_BLOCK = 16, TOPS_AT = 128, MULTIPLES_AT = 192, UNIT_AT = 208, BYTES = 210 };
/* The codes are packed in two groups, each of which is four runs of 32. */
enum { GROUP = 128, RUN = 32, LANES_A_BLOCK = SUPER_BLOCK / RUN, SIDES = RUN / SUB_BLOCK };

/*
 * As in llama-quantize, errors count by the square. With six bits, a weighting that spares small
 * values more lowers the error, but predicts no better, and on one model far worse.
 */
static const struct scale_search search = {
    .levels = {-32, 31, WHOLE_LEVELS},
    .peak_places = {-31.1f, -31.3f, -31.5f, -31.7f, -32, -32.3f, -32.6f, -32.9f},
    .weighs_by_square = true};

static void pack_group(const uint8_t *restrict codes, uint8_t *restrict nibbles,
                       uint8_t *restrict tops)
{
    pack_nibbles(codes, GROUP / 2, nibbles);
    for (size_t i = 0; i < RUN; i++)
        tops[i] = (uint8_t)(codes[i] >> 4 | (codes[i + RUN] & 0x30) >> 2 |
                            (codes[i + (size_t)2 * RUN] & 0x30) |
                            (codes[i + (size_t)3 * RUN] & 0x30) << 2);
}

/* A lane has two sub-blocks, so one search takes all the first ones, and another the second. */
static void encode_chunk(struct lane_chunk *chunk, uint8_t *blocks)
{
    struct lanes lanes[SIDES];
    struct lane_grids grids[SIDES];
    float scales[SIDES * LANE_BLOCKS]; /* in the sub-blocks' order */
    for (size_t side = 0; side < SIDES; side++) {
        chunk_open_lanes(chunk, side * SUB_BLOCK, SUB_BLOCK, &lanes[side]);
        search_scales(chunk->kernels, &lanes[side], &search, &grids[side]);
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
            scales[SIDES * lane + side] = grids[side].scales[lane];
    }
    struct multiples multiples = {.lowest = INT8_MIN, .highest = INT8_MAX};
    for (size_t first = 0; first < LANE_BLOCKS; first += LANES_A_BLOCK) {
        float unit =
            choose_signed_unit(chunk, scales + SIDES * first, SUPER_BLOCK / SUB_BLOCK,
                               multiples.lowest, blocks + first / LANES_A_BLOCK * BYTES + UNIT_AT);
        for (size_t lane = first; lane < first + LANES_A_BLOCK; lane++)
            multiples.units[lane] = unit;
    }
    for (size_t side = 0; side < SIDES; side++) {
        settle_on_multiples(chunk->kernels, &lanes[side], search.levels, &multiples, NULL,
                            &grids[side]);
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
            float scale = grids[side].scales[lane];
            uint8_t *stored = blocks + lane / LANES_A_BLOCK * BYTES + MULTIPLES_AT;
            stored[lane % LANES_A_BLOCK * SIDES + side] =
                (uint8_t)(int8_t)nearest_multiple(&multiples, lane, scale, 0);
            scales[SIDES * lane + side] = scale;
        }
    }
    chunk_round(chunk, search.levels, SUB_BLOCK, scales, NULL);
    for (size_t group = 0; group < GGUF_CHUNK / GROUP; group++) {
        uint8_t *block = blocks + group / 2 * BYTES;
        pack_group(chunk->codes + group * GROUP, block + group % 2 * (GROUP / 2),
                   block + TOPS_AT + group % 2 * RUN);
    }
}

static void widen_block(const uint8_t *restrict block, float *restrict out)
{
    uint8_t codes[SUPER_BLOCK];
    for (size_t group = 0; group < 2; group++) {
        const uint8_t *tops = block + TOPS_AT + group * RUN;
        uint8_t *run = codes + group * GROUP;
        unpack_nibbles(block + group * (GROUP / 2), GROUP / 2, run);
        for (size_t i = 0; i < RUN; i++) {
            run[i] |= (uint8_t)(tops[i] << 4 & 0x30);
            run[i + RUN] |= (uint8_t)(tops[i] << 2 & 0x30);
            run[i + (size_t)2 * RUN] |= tops[i] & 0x30;
            run[i + (size_t)3 * RUN] |= tops[i] >> 2 & 0x30;
        }
    }
    float unit = load_float16(block + UNIT_AT);
    for (size_t sub = 0; sub < SUPER_BLOCK / SUB_BLOCK; sub++) {
        float scale = unit * (float)(int8_t)block[MULTIPLES_AT + sub];
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
        for (size_t i = 0; i < SUB_BLOCK; i++)
            out[sub * SUB_BLOCK + i] =
                scale * ((float)codes[sub * SUB_BLOCK + i] + search.levels.lowest);
    }
}

const struct codec q6_k_codec = {
    encode_in_chunks,          SEARCHES_ALWAYS, SUPER_BLOCK, BYTES, .encode_chunk = encode_chunk,
    .widen_block = widen_block};
