/*
 * A batch is a few blocks that get their scales together. Its values are read in chunks that fit
 * the first-level cache, and every chunk lies in the same blocks:
 *
 *   - small groups:   one chunk holds the whole batch
 *   - a scale a row:  the batch is one row, in as many chunks as it takes
 *   - square blocks:  the batch is a few of them side by side, with a chunk for each of their rows
 */
#pragma once

#include "engine/codecs/parts.h"

enum { MAX_BATCH_BLOCKS = BLOCK_CHUNK / BLOCK_MULTIPLE };

/* Room for a number for each block of a batch. */
struct block_numbers {
    _Alignas(64) float of[MAX_BATCH_BLOCKS];
};

struct block_batch {
    const struct matrix_format *format;
    const struct kernels *kernels;
    const char *in; /* whole rows of the matrix, from the start of a block */
    size_t rows;

    size_t first_block, blocks;
    size_t first, end;          /* of its values, counted from `in` */
    size_t chunk_width, stride; /* of a chunk, and from one to the next */

    /* The chunk that is loaded. Kernels see it as segments, each of which lies in one block. */
    size_t chunk_start, chunk_values, segment_size, segments;
    _Alignas(64) float values[BLOCK_CHUNK];
    _Alignas(64) uint8_t codes[BLOCK_CHUNK];
};

/* Prepares to go through some rows. The first batch_next() then gives their first batch. */
void batch_open(struct block_batch *, const struct matrix_format *, const struct kernels *,
                const char *in, size_t rows);
/* False after the last batch. */
bool batch_next(struct block_batch *);

/* Each range is stretched to hold zero. Without zero points, it runs from 0 to the peak. */
void batch_find_ranges(struct block_batch *, struct ranges);
/* Room for a batch's grids. Their zero points start as 0. */
struct grids batch_grids(const struct block_batch *, struct block_numbers *scales,
                         struct block_numbers *zero_points);

/* Loads the chunk that starts at this value, and fills `codes` for it. False if it has a NaN. */
bool batch_round_chunk(struct block_batch *, size_t start, struct grids);
/*
 * Sets the squared error of each segment of the chunk that was just rounded. Adds the squares of
 * its values to `signal`, unless that is null.
 */
void batch_measure_chunk(const struct block_batch *, struct grids, float *errors, double *signal);
