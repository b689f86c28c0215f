/* A chunk is 32 runs of a matrix's values. They are searched side by side, one in each lane. */
#pragma once

#include "engine/codecs/codec.h"

enum { LONGEST_CHUNK = LANE_BLOCKS * MAX_LANE_SIZE, MOST_GRIDS = 2 * LANE_BLOCKS };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by step
struct chunk {
    const struct matrix_format *format;
    const struct kernels *kernels;
    struct matrix_rows rows;
    size_t first, count; /* places the values among the rows; zeros fill the chunk */
    float peak;          /* their greatest magnitude */
    _Alignas(64) float values[LONGEST_CHUNK];
    float importance[LONGEST_CHUNK]; /* if the format has any */
    lane_row values_in_lanes[MAX_LANE_SIZE], importance_in_lanes[MAX_LANE_SIZE];

    /* From fit(). A grid serves a lane, or half of one. */
    bool has_overflowed; /* a scale is too large to be stored */
    float scales[MOST_GRIDS], offsets[MOST_GRIDS], inverses[MOST_GRIDS], biases[MOST_GRIDS];
    /* In a super-block, each scale and offset is a small multiple of a unit that it stores. */
    float scale_units[MOST_GRIDS], offset_units[MOST_GRIDS];
    int8_t scale_multiples[MOST_GRIDS], offset_multiples[MOST_GRIDS];

    struct group_lanes groups; /* for a type with a codebook */

    /* From round(). A type with a codebook gets the second. */
    uint8_t codes[LONGEST_CHUNK];
    struct group_trial chosen;
    uint8_t blocks[LONGEST_CHUNK]; /* room for pack() */
};

/* Quantizes a tile, and adds to any loss. False if a weight or a scale is not finite. */
bool encode_in_chunks(const struct matrix_format *, const struct kernels *, struct matrix_rows,
                      struct weight_loss *);
/* Sets the lanes to `size` values of each run, from the `first` on, and finds their extremes. */
void chunk_open_lanes(const struct chunk *, size_t first, size_t size, struct lanes *);
/* Of some values and of their errors. `weights` may be null. */
struct squares squares_of(const struct kernels *, const float *values, const float *restored,
                          const float *weights, size_t count);
/* Starts a search with an infinite error. */
struct lane_search new_lane_search(void);
