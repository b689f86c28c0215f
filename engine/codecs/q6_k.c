/* GGUF's Q6_K. Its codes are packed in two halves. */
#include "engine/codecs/blocks.h"

enum { SUB_BLOCK = 16, HALF = SUPER_BLOCK / 2, LOWEST = -32 };

struct q6_k {
    uint8_t nibbles[2][HALF / 2], top_bits[2][HALF / 4];
    int8_t multiples[SUPER_BLOCK / SUB_BLOCK];
    float16 unit;
};
static_assert(sizeof(struct q6_k) == 210, "as in ggml");

static void pack(const struct chunk *chunk, void *out)
{
    struct q6_k *block = out;
    for (size_t i = 0; i < SUPER_BLOCKS; i++, block++) {
        for (size_t half = 0; half < 2; half++) {
            const uint8_t *codes = chunk->codes + (2 * i + half) * HALF;
            pack_nibbles(codes, HALF / 2, block->nibbles[half]);
            pack_bit_planes(codes, 4, 2, block->top_bits[half]);
        }
        memcpy(block->multiples, chunk->scale_multiples + i * sizeof block->multiples,
               sizeof block->multiples);
        store_float16(block->unit, chunk->scale_units[i]);
    }
}

static void widen(const void *in, float *out)
{
    const struct q6_k *block = in;
    uint8_t codes[SUPER_BLOCK];
    for (size_t half = 0; half < 2; half++) {
        unpack_nibbles(block->nibbles[half], HALF / 2, codes + half * HALF);
        add_bit_planes(block->top_bits[half], 4, 2, codes + half * HALF);
    }
    scale_codes(codes, LOWEST, load_float16(block->unit), block->multiples, out);
}

/*
 * As in llama-quantize, errors count by the square. With six bits, a weighting that spares small
 * values more lowers the error, but predicts no better, and on one model far worse.
 */
const struct block_codec q6_k_codec = {
    BLOCK_STEPS(SEARCHES_ALWAYS, fit_super_blocks, round_to_levels, SUPER_BLOCK, struct q6_k),
    pack,
    widen,
    SUB_BLOCK,
    {LOWEST, 31, WHOLE_LEVELS},
    INT8_MIN,
    INT8_MAX,
    {-31.1f, -31.3f, -31.5f, -31.7f, -32, -32.3f, -32.6f, -32.9f},
    .weighs_by_square = true};
