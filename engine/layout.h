/* How a tensor's values divide into slices, each with a range of its own. */
#pragma once

#include "engine/dtype.h"

enum {
    MAX_RANK = 32,
    WIDEST_VECTOR = 16,
    SHORT_RUN = 64, /* below this many values, a kernel call costs more than its work */
};

/* Value i belongs to slice i / inner % slices. Either number may be SIZE_MAX, for "no end". */
struct layout {
    size_t slices, inner;
};
#define WHOLE_TENSOR ((struct layout){1, SIZE_MAX})

/* A place in a layout, which moves on without dividing. */
struct cursor {
    size_t slice;
    size_t left; /* values until the next slice */
};

static inline struct cursor cursor_at(struct layout layout, size_t index)
{
    return (struct cursor){index / layout.inner % layout.slices,
                           layout.inner - index % layout.inner};
}

/* Moves on by up to `most` values, but not past the end of its slice. Returns how many. */
static inline size_t cursor_advance(struct cursor *cursor, struct layout layout, size_t most)
{
    size_t count = min_size(most, cursor->left);
    cursor->left -= count;
    if (!cursor->left)
        *cursor = (struct cursor){cursor->slice + 1 < layout.slices ? cursor->slice + 1 : 0,
                                  layout.inner};
    return count;
}

/* The most values, up to a chunk, after which the slices repeat; 0 if that takes too many. */
static inline size_t layout_cycle(struct layout layout)
{
    if (layout.inner >= SHORT_RUN || layout.slices * layout.inner > CHUNK / 2)
        return 0;
    size_t period = layout.slices * layout.inner;
    if (period * WIDEST_VECTOR <= CHUNK) /* so that no vector is cut */
        period *= WIDEST_VECTOR;
    return CHUNK - CHUNK % period;
}

/*
 * With blocks, `size` neighbouring slices form a block row. It has a block at each of the `inner`
 * places. For example, blocks of 32 down the columns of a matrix make block rows of 32 matrix rows.
 * Block rows start afresh when the slices do, so the last may be short.
 */

/* If no block is short, rows can be joined into one endless row, which gives longer runs. */
static inline struct layout joined_rows(struct layout layout, size_t size)
{
    return (struct layout){layout.slices % size ? layout.slices : SIZE_MAX, layout.inner};
}

/* The index of the first value of the block row that holds value `index`. */
static inline size_t block_row_start(struct layout layout, size_t size, size_t index)
{
    size_t run = index / layout.inner;
    return (run - run % layout.slices % size) * layout.inner;
}

/* The values of the block row that starts at `start`, or SIZE_MAX if they are more than that. */
static inline size_t block_row_length(struct layout layout, size_t size, size_t start)
{
    size_t length, slices = min_size(size, layout.slices - start / layout.inner % layout.slices);
    return __builtin_mul_overflow(slices, layout.inner, &length) ? SIZE_MAX : length;
}

/* Blocks are numbered in row-major order. */
static inline size_t block_at(struct layout layout, size_t size, size_t index)
{
    size_t run = index / layout.inner;
    size_t block_row =
        run / layout.slices * divide_up(layout.slices, size) + run % layout.slices / size;
    return block_row * layout.inner + index % layout.inner;
}

/* The blocks of the block rows that a tensor's first `count` values reach into. */
static inline size_t blocks_within(struct layout layout, size_t size, size_t count)
{
    return count ? block_at(layout, size, block_row_start(layout, size, count - 1)) + layout.inner
                 : 0;
}

/* A place among blocks, which moves on a value at a time without dividing. */
struct block_cursor {
    size_t block, place, slice, slices_left; /* the last counts to the block row's end */
};

static inline struct block_cursor block_cursor_at(struct layout layout, size_t size, size_t index)
{
    size_t slice = index / layout.inner % layout.slices;
    return (struct block_cursor){block_at(layout, size, index), index % layout.inner, slice,
                                 size - slice % size};
}

/* Returns the block of the cursor's value, and moves on. */
static inline size_t block_cursor_next(struct block_cursor *at, struct layout layout, size_t size)
{
    size_t block = at->block++;
    if (++at->place < layout.inner)
        return block;
    at->place = 0;
    at->slice = at->slice + 1 < layout.slices ? at->slice + 1 : 0;
    if (--at->slices_left && at->slice)
        at->block -= layout.inner;
    else
        at->slices_left = size;
    return block;
}
