/* The searches that the codecs of GGUF are made of. Each takes lanes whose extremes are found. */
#pragma once

#include "engine/codecs/lane_chunk.h"

/* One in which any grid is better than none. */
struct lane_search new_lane_search(void);

/* For levels from 0 up: the best scale, and an offset that is not above 0. */
void search_scales_and_offsets(const struct kernels *, struct lanes *, struct levels,
                               struct lane_grids *best);

/* For levels on both sides of 0. */
struct scale_search {
    struct levels levels;
    float peak_places[13]; /* where among the levels to try a block's peak; 0 ends the list */
    bool weighs_by_square; /* an error counts by its value's square, and not by its size */
    bool refines;          /* the best scale is fitted once more */
};

/* Finds the best scale, of either sign. */
void search_scales(const struct kernels *, struct lanes *, const struct scale_search *,
                   struct lane_grids *best);

/* A whole number for each block, which is stored in a few bits, times the unit of its super-block.
 */
struct multiples {
    lane_row units;
    float lowest, highest;
};

/* Gives the multiple nearest to a value, with `shift` added before it is rounded. */
static inline float nearest_multiple(const struct multiples *multiples, size_t lane, float value,
                                     float shift)
{
    float unit = multiples->units[lane];
    float ratio = lesser(greater(pick(unit == 0, 0, value / unit) + shift, multiples->lowest),
                         multiples->highest);
    return ratio + 0x1.8p23f - 0x1.8p23f; /* rintf(), in a form that every CPU vectorises */
}

/*
 * Stores and returns the unit for a super-block's scales. The one of the greatest magnitude gets
 * the lowest multiple, which is the one furthest from 0.
 */
float choose_signed_unit(struct lane_chunk *, const float *scales, size_t count,
                         float lowest_multiple, uint8_t *out);
/* Moves grids to the best multiples that lie next to them. Without offsets, `of_offsets` is null.
 */
void settle_on_multiples(const struct kernels *, const struct lanes *, struct levels,
                         const struct multiples *of_scales, const struct multiples *of_offsets,
                         struct lane_grids *);
