/* GGUF's Q2_K and Q3_K, which have a grid for each 16 values. Their codes are packed in two halves.
 */
#include "engine/codecs/blocks.h"

enum {
    GRID = 16,
    GRIDS = SUPER_BLOCK / GRID,
    HALF = SUPER_BLOCK / 2,
    MULTIPLE_BIAS = 32,
    Q3_LOWEST = -4
};

struct q2_k {
    uint8_t multiples[GRIDS]; /* a scale's in the low four bits, and a negated offset's above */
    uint8_t low_bits[2][HALF / 4];
    float16 scale_unit, offset_unit;
};
struct q3_k {
    uint8_t third_bits[GGUF_BLOCK], low_bits[2][HALF / 4];
    uint8_t multiple_nibbles[GRIDS / 2], multiple_tops[GRIDS / 4];
    float16 unit;
};
static_assert(sizeof(struct q2_k) == 84 && sizeof(struct q3_k) == 110, "as in ggml");

INLINE void pack_low_bits(const uint8_t *codes, uint8_t out[2][HALF / 4])
{
    pack_bit_planes(codes, 0, 2, out[0]);
    pack_bit_planes(codes + HALF, 0, 2, out[1]);
}

INLINE void unpack_low_bits(const uint8_t in[2][HALF / 4], uint8_t *codes)
{
    memset(codes, 0, SUPER_BLOCK);
    add_bit_planes(in[0], 0, 2, codes);
    add_bit_planes(in[1], 0, 2, codes + HALF);
}

static void pack_q2_k(const struct chunk *chunk, void *out)
{
    struct q2_k *block = out;
    for (size_t i = 0; i < SUPER_BLOCKS; i++, block++) {
        for (size_t grid = 0; grid < GRIDS; grid++)
            block->multiples[grid] = (uint8_t)(chunk->scale_multiples[i * GRIDS + grid] |
                                               chunk->offset_multiples[i * GRIDS + grid] << 4);
        pack_low_bits(chunk->codes + i * SUPER_BLOCK, block->low_bits);
        store_float16(block->scale_unit, chunk->scale_units[i]);
        store_float16(block->offset_unit, chunk->offset_units[i]);
    }
}

static void widen_q2_k(const void *restrict in, float *restrict out)
{
    const struct q2_k *block = in;
    uint8_t codes[SUPER_BLOCK];
    unpack_low_bits(block->low_bits, codes);
    float scale_unit = load_float16(block->scale_unit),
          offset_unit = load_float16(block->offset_unit);
    for (size_t grid = 0; grid < GRIDS; grid++) {
        float scale = scale_unit * (float)(block->multiples[grid] & 15),
              offset = offset_unit * (float)(block->multiples[grid] >> 4);
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
        for (size_t i = 0; i < GRID; i++)
            out[grid * GRID + i] = scale * (float)codes[grid * GRID + i] - offset;
    }
}

static void pack_q3_k(const struct chunk *chunk, void *out)
{
    struct q3_k *block = memset(out, 0, SUPER_BLOCKS * sizeof *block);
    for (size_t i = 0; i < SUPER_BLOCKS; i++, block++) {
        uint8_t stored[GRIDS];
        for (size_t grid = 0; grid < GRIDS; grid++) {
            stored[grid] = (uint8_t)(chunk->scale_multiples[i * GRIDS + grid] + MULTIPLE_BIAS);
            block->multiple_tops[grid % 4] |= (uint8_t)(stored[grid] >> 4 << grid / 4 * 2);
        }
        pack_nibbles(stored, GRIDS / 2, block->multiple_nibbles);
        pack_bit_planes(chunk->codes + i * SUPER_BLOCK, 2, 1, block->third_bits);
        pack_low_bits(chunk->codes + i * SUPER_BLOCK, block->low_bits);
        store_float16(block->unit, chunk->scale_units[i]);
    }
}

static void widen_q3_k(const void *in, float *out)
{
    const struct q3_k *block = in;
    uint8_t codes[SUPER_BLOCK], nibbles[GRIDS];
    int8_t multiples[GRIDS];
    unpack_low_bits(block->low_bits, codes);
    add_bit_planes(block->third_bits, 2, 1, codes);
    unpack_nibbles(block->multiple_nibbles, GRIDS / 2, nibbles);
    for (size_t grid = 0; grid < GRIDS; grid++)
        multiples[grid] =
            (int8_t)((nibbles[grid] | (block->multiple_tops[grid % 4] >> grid / 4 * 2 & 3) << 4) -
                     MULTIPLE_BIAS);
    scale_codes(codes, Q3_LOWEST, load_float16(block->unit), multiples, out);
}

const struct block_codec q2_k_codec = {
    BLOCK_STEPS(SEARCHES_ALWAYS, fit_super_blocks, round_to_levels, SUPER_BLOCK, struct q2_k),
    pack_q2_k,
    widen_q2_k,
    GRID,
    {0, 3, WHOLE_LEVELS},
    0,
    15,
    .is_coarse = true,
    .refines = true};
const struct block_codec q3_k_codec = {
    BLOCK_STEPS(SEARCHES_ALWAYS, fit_super_blocks, round_to_levels, SUPER_BLOCK, struct q3_k),
    pack_q3_k,
    widen_q3_k,
    GRID,
    {Q3_LOWEST, 3, WHOLE_LEVELS},
    -MULTIPLE_BIAS,
    MULTIPLE_BIAS - 1,
    .peak_places = {-4, -4.35f, -3.7f, -4.75f, -3.4f, -5.3f, -3.1f, -2.7f},
    .is_coarse = true};
