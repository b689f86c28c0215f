/*
 * Blocks that are searched side by side, one in each lane of a vector. A lane adds up its own block
 * in order, so the width of a vector never shows in a result.
 */
#pragma once

#include "engine/dtype.h"

enum { LANE_BLOCKS = 32, MAX_LANE_SIZE = 128 };

/* A number for each block. */
typedef float lane_row[LANE_BLOCKS];

struct lanes {
    size_t size;                /* of a block */
    const lane_row *values;     /* row i has value i of each block */
    const lane_row *importance; /* of those values; null if they are all alike */

    /* From `find_extremes`. A peak is the first value of the greatest magnitude, with its sign. */
    _Alignas(64) lane_row mins;
    lane_row maxes, peaks;

    /* From `weigh`: how much each value's squared error counts, and sums over each block. */
    lane_row weights[MAX_LANE_SIZE];
    lane_row weight_sums, weighted_value_sums;
};

/* The numbers that a code may stand for: all whole ones, those of iq4_levels, or those of FP4. */
enum level_kind { WHOLE_LEVELS, IQ4_LEVELS, FP4_LEVELS };

struct levels {
    float lowest, highest; /* only levels from 0 up go with an offset */
    enum level_kind kind;
};

/* A value's error counts by its magnitude plus `floor` times the block's mean one, or by the square
 * of that. */
struct weighting {
    float floor;
    bool is_squared;
};

/* Those of GGUF's IQ4 types. */
static const int8_t iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};

/* A value stands for its level times the scale, plus the offset. */
struct lane_grids {
    _Alignas(64) lane_row scales;
    lane_row offsets;
};

/* The best grids so far. An error lacks a term that is the same for all grids, so it may be
 * negative. */
struct lane_search {
    struct lane_grids best;
    lane_row errors;
};

/* What least squares may change in a grid, once that has given each value its level. */
enum refit { REFIT_NOTHING, REFIT_SCALE, REFIT_SCALE_AND_OFFSET };

/* How `round_blocks` gets a code from t = (x - offset) * inverse. */
enum code_rule {
    ROUND_BY_BIAS, /* trunc(t + bias), from 0 to `highest` */
    ROUND_TO_INT8, /* ties go away from zero */
    ROUND_TO_IQ4,  /* the index of the nearest level */
    ROUND_TO_FP4,  /* its bits, with ties towards zero */
};

struct block_rounding {
    enum code_rule rule;
    size_t size, blocks; /* 16 or 32, and up to 1,024 values in all */
    float highest;
    const float *offsets, *inverses, *biases; /* for each block */
};

/*
 * The IQ2 and IQ3 types store a group of 8 or 4 magnitudes as one entry of a codebook. Rounding
 * each magnitude to a level gives the group's cell, and a search tries the entries near that cell.
 * A candidate is a word with a field for each magnitude, and with its entry's number at the top.
 */
enum { LONGEST_GROUP = 8, ENTRY_SHIFT = 22, GROUP_LANE_SIZE = 32, MOST_GROUPS = 8 };

struct neighbourhood {
    size_t group_size, level_count;
    float lowest_level, level_step; /* of evenly spaced levels that are close to the real ones */
    float level_terms[3];           /* a field f stands for the level t0 + t1 f + t2 f f */
    const uint32_t *candidates;     /* CANDIDATES(group_size) for each cell */
};
#define FIELD_BITS(group_size) ((group_size) == LONGEST_GROUP ? 2 : 5)
#define CANDIDATES(group_size) (2 * (group_size))

typedef int32_t lane_words[LANE_BLOCKS];

struct group_lanes {
    /* A magnitude is negative where a type cannot store the value's own sign. */
    _Alignas(64) lane_row magnitudes[GROUP_LANE_SIZE];
    lane_row weights[GROUP_LANE_SIZE];
    lane_words signs[GROUP_LANE_SIZE /
                     LONGEST_GROUP]; /* a bit for each value that is stored as negative */
};

/* The best candidates at some scales, and weighted sums over their levels. */
struct group_trial {
    _Alignas(64) lane_words words[MOST_GROUPS];
    lane_row products, squares; /* of level and magnitude, and of level and level */
};
