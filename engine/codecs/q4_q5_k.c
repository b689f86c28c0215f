/* GGUF's Q4_K and Q5_K. Each of eight sub-blocks has a scale and a negated offset of 6 bits. */
#include "engine/codecs/blocks.h"

struct head {
    float16 scale_unit, offset_unit;
    /* Entries 4 to 7 have their top two bits in bytes 0 to 7, and the rest in bytes 8 to 11. */
    uint8_t multiples[12];
};
struct q4_k {
    struct head head;
    uint8_t nibbles[SUPER_BLOCK / 2];
};
struct q5_k {
    struct head head;
    uint8_t fifth_bits[GGUF_BLOCK], nibbles[SUPER_BLOCK / 2];
};
static_assert(sizeof(struct q4_k) == 144 && sizeof(struct q5_k) == 176, "as in ggml");

static void pack_block(const struct chunk *chunk, size_t block, struct head *head,
                       uint8_t *restrict nibbles, uint8_t *restrict fifth_bits)
{
    const uint8_t *codes = chunk->codes + block * SUPER_BLOCK,
                  *scales = (const uint8_t *)chunk->scale_multiples + block * SUB_BLOCKS,
                  *offsets = (const uint8_t *)chunk->offset_multiples + block * SUB_BLOCKS;
    store_float16(head->scale_unit, chunk->scale_units[block]);
    store_float16(head->offset_unit, chunk->offset_units[block]);
    for (size_t i = 0; i < SUB_BLOCKS / 2; i++) {
        head->multiples[i] = (uint8_t)(scales[i] | scales[i + 4] >> 4 << 6);
        head->multiples[i + 4] = (uint8_t)(offsets[i] | offsets[i + 4] >> 4 << 6);
        head->multiples[i + 8] = (uint8_t)((scales[i + 4] & 15) | offsets[i + 4] << 4);
        pack_nibbles(codes + 2 * i * GGUF_BLOCK, GGUF_BLOCK, nibbles + i * GGUF_BLOCK);
    }
    if (fifth_bits)
        pack_bit_planes(codes, 4, 1, fifth_bits);
}

INLINE void widen_block(const struct head *head, const uint8_t *restrict nibbles,
                        const uint8_t *restrict fifth_bits, float *restrict out)
{
    uint8_t scales[SUB_BLOCKS], offsets[SUB_BLOCKS], codes[SUPER_BLOCK];
    for (size_t i = 0; i < SUB_BLOCKS / 2; i++) {
        const uint8_t *in = head->multiples + i;
        scales[i] = in[0] & 63;
        offsets[i] = in[4] & 63;
        scales[i + 4] = (uint8_t)(in[0] >> 6 << 4 | (in[8] & 15));
        offsets[i + 4] = (uint8_t)(in[4] >> 6 << 4 | in[8] >> 4);
        unpack_nibbles(nibbles + i * GGUF_BLOCK, GGUF_BLOCK, codes + 2 * i * GGUF_BLOCK);
    }
    if (fifth_bits)
        add_bit_planes(fifth_bits, 4, 1, codes);
    float scale_unit = load_float16(head->scale_unit),
          offset_unit = load_float16(head->offset_unit);
    for (size_t sub = 0; sub < SUB_BLOCKS; sub++) {
        float scale = scale_unit * (float)scales[sub], offset = offset_unit * (float)offsets[sub];
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
        for (size_t i = 0; i < GGUF_BLOCK; i++)
            out[sub * GGUF_BLOCK + i] = scale * (float)codes[sub * GGUF_BLOCK + i] - offset;
    }
}

#define DEFINE_CODEC(name, highest, fifth_bits)                                                    \
    static void pack_##name(const struct chunk *chunk, void *out)                                  \
    {                                                                                              \
        struct name *block = out;                                                                  \
        for (size_t i = 0; i < SUPER_BLOCKS; i++, block++)                                         \
            pack_block(chunk, i, &block->head, block->nibbles, fifth_bits);                        \
    }                                                                                              \
    static void widen_##name(const void *in, float *out)                                           \
    {                                                                                              \
        const struct name *block = in;                                                             \
        widen_block(&block->head, block->nibbles, fifth_bits, out);                                \
    }                                                                                              \
    const struct block_codec name##_codec = {                                                      \
        BLOCK_STEPS(SEARCHES_ALWAYS, fit_super_blocks, round_to_levels, SUPER_BLOCK, struct name), \
        pack_##name,                                                                               \
        widen_##name,                                                                              \
        GGUF_BLOCK,                                                                                \
        {0, highest, WHOLE_LEVELS},                                                                \
        0,                                                                                         \
        63,                                                                                        \
        .refines = true};

DEFINE_CODEC(q4_k, 15, NULL)
DEFINE_CODEC(q5_k, 31, block->fifth_bits)
