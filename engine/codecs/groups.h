/* The search of the types with a codebook. A grid's scale is an odd multiple, up to 31, of a unit.
 */
#pragma once

#include "engine/codecs/blocks.h"
#include "engine/codecs/codebook.h"

struct group_codec {
    struct block_codec block;
    struct codebook book;
    float unit_share;      /* of the stored float16 */
    bool needs_even_signs; /* in each 8 values, as the last sign is not stored */
    float typical_level;   /* the root of the mean square of the levels that a good scale gives */
};

extern const struct group_codec iq2_xxs_codec, iq2_xs_codec, iq2_s_codec, iq3_xxs_codec,
    iq3_s_codec;

/* The chunk's multiples get m for the multiple 2m + 1. */
void fit_groups(struct chunk *);
void round_groups(struct chunk *);

static inline unsigned entry_of_group(const struct chunk *chunk, size_t lane, size_t group)
{
    return (uint32_t)chunk->chosen.words[group][lane] >> ENTRY_SHIFT;
}
