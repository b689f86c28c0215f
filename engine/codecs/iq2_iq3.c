/* GGUF's IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS and IQ3_S. */
#include "engine/codecs/groups.h"

enum {
    EIGHTS = GGUF_BLOCK / LONGEST_GROUP
}; /* runs of 8 values in a sub-block, with a byte of signs each */

/* From the lowest bit up: 7 signs of each run, and then a multiple of 4 bits. */
typedef uint8_t signs_and_multiple[4];

struct iq2_xxs {
    float16 unit;
    struct {
        uint8_t entries[EIGHTS];
        signs_and_multiple rest;
    } sub_blocks[SUB_BLOCKS];
};
struct iq2_xs {
    float16 unit;
    uint8_t entries_and_signs[SUB_BLOCKS][EIGHTS][2]; /* 9 bits and 7 */
    uint8_t multiples[SUB_BLOCKS];
};
struct iq2_s {
    float16 unit;
    uint8_t entries[SUB_BLOCKS][EIGHTS], signs[SUB_BLOCKS][EIGHTS], entry_tops[SUB_BLOCKS],
        multiples[SUB_BLOCKS];
};
struct iq3_xxs {
    float16 unit;
    uint8_t entries[SUB_BLOCKS][2 * EIGHTS];
    signs_and_multiple rest[SUB_BLOCKS];
};
struct iq3_s {
    float16 unit;
    uint8_t entries[SUB_BLOCKS][2 * EIGHTS], entry_tops[SUB_BLOCKS], signs[SUB_BLOCKS][EIGHTS],
        multiples[SUB_BLOCKS / 2];
};
static_assert(sizeof(struct iq2_xxs) == 66 && sizeof(struct iq2_xs) == 74 &&
                  sizeof(struct iq2_s) == 82 && sizeof(struct iq3_xxs) == 98 &&
                  sizeof(struct iq3_s) == 110,
              "as in ggml");

/* A sub-block, whatever its type packs it into. A type with one grid to it has two equal multiples.
 */
struct sub_block {
    unsigned entries[MOST_GROUPS], signs[EIGHTS], multiples[2];
};

INLINE void pack_signs_and_multiple(const struct sub_block *sub, signs_and_multiple out)
{
    uint32_t word = sub->multiples[0] << 28;
    for (size_t i = 0; i < EIGHTS; i++)
        word |= (sub->signs[i] & 127) << 7 * i;
    memcpy(out, &word, sizeof word);
}

/* The eighth sign makes the count even. */
INLINE unsigned with_last_sign(unsigned seven)
{
    return seven | (unsigned)__builtin_parity(seven) << 7;
}

INLINE void unpack_signs_and_multiple(const signs_and_multiple in, struct sub_block *sub)
{
    uint32_t word;
    memcpy(&word, in, sizeof word);
    for (size_t i = 0; i < EIGHTS; i++)
        sub->signs[i] = with_last_sign(word >> 7 * i & 127);
    sub->multiples[0] = sub->multiples[1] = word >> 28;
}

/* The low bytes of the entries go to `low`. Returns their top bits, with `width` for each. */
INLINE uint8_t pack_entries(const struct sub_block *sub, size_t count, size_t width, uint8_t *low)
{
    unsigned tops = 0;
    for (size_t i = 0; i < count; i++) {
        low[i] = (uint8_t)sub->entries[i];
        tops |= sub->entries[i] >> 8 << i * width;
    }
    return (uint8_t)tops;
}

INLINE void unpack_entries(const uint8_t *low, unsigned tops, size_t count, size_t width,
                           struct sub_block *sub)
{
    for (size_t i = 0; i < count; i++)
        sub->entries[i] = low[i] | (tops >> i * width & ((1u << width) - 1)) << 8;
}

INLINE void pack_iq2_xxs(const struct sub_block *sub, struct iq2_xxs *block, size_t at)
{
    pack_entries(sub, EIGHTS, 0, block->sub_blocks[at].entries);
    pack_signs_and_multiple(sub, block->sub_blocks[at].rest);
}

INLINE void unpack_iq2_xxs(const struct iq2_xxs *block, size_t at, struct sub_block *sub)
{
    unpack_entries(block->sub_blocks[at].entries, 0, EIGHTS, 0, sub);
    unpack_signs_and_multiple(block->sub_blocks[at].rest, sub);
}

INLINE void pack_iq2_xs(const struct sub_block *sub, struct iq2_xs *block, size_t at)
{
    for (size_t i = 0; i < EIGHTS; i++) {
        block->entries_and_signs[at][i][0] = (uint8_t)sub->entries[i];
        block->entries_and_signs[at][i][1] = (uint8_t)(sub->entries[i] >> 8 | sub->signs[i] << 1);
    }
    block->multiples[at] = (uint8_t)(sub->multiples[0] | sub->multiples[1] << 4);
}

INLINE void unpack_iq2_xs(const struct iq2_xs *block, size_t at, struct sub_block *sub)
{
    for (size_t i = 0; i < EIGHTS; i++) {
        const uint8_t *pair = block->entries_and_signs[at][i];
        sub->entries[i] = pair[0] | (pair[1] & 1u) << 8;
        sub->signs[i] = with_last_sign(pair[1] >> 1);
    }
    sub->multiples[0] = block->multiples[at] & 15;
    sub->multiples[1] = block->multiples[at] >> 4;
}

INLINE void pack_iq2_s(const struct sub_block *sub, struct iq2_s *block, size_t at)
{
    block->entry_tops[at] = pack_entries(sub, EIGHTS, 2, block->entries[at]);
    for (size_t i = 0; i < EIGHTS; i++)
        block->signs[at][i] = (uint8_t)sub->signs[i];
    block->multiples[at] = (uint8_t)(sub->multiples[0] | sub->multiples[1] << 4);
}

INLINE void unpack_iq2_s(const struct iq2_s *block, size_t at, struct sub_block *sub)
{
    unpack_entries(block->entries[at], block->entry_tops[at], EIGHTS, 2, sub);
    for (size_t i = 0; i < EIGHTS; i++)
        sub->signs[i] = block->signs[at][i];
    sub->multiples[0] = block->multiples[at] & 15;
    sub->multiples[1] = block->multiples[at] >> 4;
}

INLINE void pack_iq3_xxs(const struct sub_block *sub, struct iq3_xxs *block, size_t at)
{
    pack_entries(sub, MOST_GROUPS, 0, block->entries[at]);
    pack_signs_and_multiple(sub, block->rest[at]);
}

INLINE void unpack_iq3_xxs(const struct iq3_xxs *block, size_t at, struct sub_block *sub)
{
    unpack_entries(block->entries[at], 0, MOST_GROUPS, 0, sub);
    unpack_signs_and_multiple(block->rest[at], sub);
}

INLINE void pack_iq3_s(const struct sub_block *sub, struct iq3_s *block, size_t at)
{
    block->entry_tops[at] = pack_entries(sub, MOST_GROUPS, 1, block->entries[at]);
    for (size_t i = 0; i < EIGHTS; i++)
        block->signs[at][i] = (uint8_t)sub->signs[i];
    block->multiples[at / 2] =
        (uint8_t)(at % 2 ? block->multiples[at / 2] | sub->multiples[0] << 4 : sub->multiples[0]);
}

INLINE void unpack_iq3_s(const struct iq3_s *block, size_t at, struct sub_block *sub)
{
    unpack_entries(block->entries[at], block->entry_tops[at], MOST_GROUPS, 1, sub);
    for (size_t i = 0; i < EIGHTS; i++)
        sub->signs[i] = block->signs[at][i];
    sub->multiples[0] = sub->multiples[1] = block->multiples[at / 2] >> at % 2 * 4 & 15;
}

INLINE struct sub_block sub_block_in(const struct chunk *chunk, const struct group_codec *codec,
                                     size_t lane)
{
    size_t sides = GGUF_BLOCK / codec->block.grid_values;
    const uint8_t *multiples = (const uint8_t *)chunk->scale_multiples + lane * sides;
    struct sub_block sub = {.multiples = {multiples[0], multiples[sides - 1]}};
    for (size_t i = 0; i < GGUF_BLOCK / codec->book.near.group_size; i++)
        sub.entries[i] = entry_of_group(chunk, lane, i);
    for (size_t i = 0; i < EIGHTS; i++)
        sub.signs[i] = (unsigned)chunk->groups.signs[i][lane];
    return sub;
}

INLINE void widen_sub_block(const struct sub_block *sub, const struct group_codec *codec,
                            float unit, float *restrict out)
{
    static const unsigned bits[LONGEST_GROUP] = {1, 2, 4, 8, 16, 32, 64, 128};
    size_t size = codec->book.near.group_size;
    for (size_t group = 0; group < GGUF_BLOCK / size; group++)
        memcpy(out + group * size, codec->book.tables->levels[sub->entries[group]],
               size * sizeof *out);
    for (size_t run = 0; run < EIGHTS; run++, out += LONGEST_GROUP) {
        unsigned multiple = 2 * sub->multiples[run / 2] + 1;
        float scale = unit * (float)multiple * codec->unit_share;
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
        for (size_t i = 0; i < LONGEST_GROUP; i++)
            out[i] *= pick(sub->signs[run] & bits[i], -scale, scale);
    }
}

#define DEFINE_CODEC(name, grid_size, levels, ...)                                         \
    static struct codebook_tables name##_tables;                                           \
    static void pack_all_##name(const struct chunk *chunk, void *out)                      \
    {                                                                                      \
        for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {                                \
            struct name *block = (struct name *)out + lane / SUB_BLOCKS;                   \
            struct sub_block sub = sub_block_in(chunk, &name##_codec, lane);               \
            store_float16(block->unit, chunk->scale_units[lane / SUB_BLOCKS]);             \
            pack_##name(&sub, block, lane % SUB_BLOCKS);                                   \
        }                                                                                  \
    }                                                                                      \
    static void widen_##name(const void *in, float *out)                                   \
    {                                                                                      \
        float unit = load_float16(((const struct name *)in)->unit);                        \
        tables_of(&name##_codec.book);                                                     \
        for (size_t at = 0; at < SUB_BLOCKS; at++) {                                       \
            struct sub_block sub;                                                          \
            unpack_##name(in, at, &sub);                                                   \
            widen_sub_block(&sub, &name##_codec, unit, out + at * GGUF_BLOCK);             \
        }                                                                                  \
    }                                                                                      \
    const struct group_codec name##_codec = {                                              \
        {BLOCK_STEPS(SEARCHES_ALWAYS, fit_groups, round_groups, SUPER_BLOCK, struct name), \
         pack_all_##name, widen_##name, .grid_values = (grid_size), .is_coarse = true},    \
        {name##_entries, sizeof name##_entries / sizeof(uint16_t),                         \
         levels(name##_tables.candidates), &name##_tables},                                \
        __VA_ARGS__};

#define IQ2_LEVELS(candidates)                       \
    {8, 25, 43}, {0, 1, 2},                          \
    {                                                \
        8, 3, 8, 17.5f, {8, 16.5f, 0.5f}, candidates \
    }
#define IQ3_XXS_LEVELS(candidates)                                   \
    {4, 12, 20, 28, 36, 44, 52, 62}, {2, 6, 10, 14, 18, 22, 26, 31}, \
    {                                                                \
        4, 8, 4, 8, {0, 2, 0}, candidates                            \
    }
#define IQ3_S_LEVELS(candidates)                              \
    {1, 3, 5, 7, 9, 11, 13, 15}, {1, 3, 5, 7, 9, 11, 13, 15}, \
    {                                                         \
        4, 8, 1, 2, {0, 1, 0}, candidates                     \
    }

DEFINE_CODEC(iq2_xxs, 32, IQ2_LEVELS, 0.125f, .needs_even_signs = true, 22)
DEFINE_CODEC(iq2_xs, 16, IQ2_LEVELS, 0.125f, .needs_even_signs = true, 24)
DEFINE_CODEC(iq2_s, 16, IQ2_LEVELS, 0.125f, .typical_level = 24)
DEFINE_CODEC(iq3_xxs, 32, IQ3_XXS_LEVELS, 0.25f, .needs_even_signs = true, 27)
DEFINE_CODEC(iq3_s, 32, IQ3_S_LEVELS, 1, .typical_level = 7)
