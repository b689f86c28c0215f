/* How a tensor's values divide into slices, each with a range of its own. */
#pragma once

#include "engine/dtype.h"

enum {
    MAX_RANK = 32,
    WIDEST_VECTOR = 16,
    SHORT_RUN = 64, /* below this many values, a kernel call costs more than its work */
};

/* Value i belongs to slice i / inner % slices. */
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

/* Passes up to `most` values that all lie in the cursor's slice, and returns how many. */
static inline size_t cursor_pass(struct cursor *cursor, struct layout layout, size_t most)
{
    size_t count = min_size(most, cursor->left);
    cursor->left -= count;
    if (!cursor->left)
        *cursor = (struct cursor){cursor->slice + 1 < layout.slices ? cursor->slice + 1 : 0,
                                  layout.inner};
    return count;
}

/* The most values, up to a strip, after which the slices repeat; 0 if that takes too many. */
static inline size_t layout_cycle(struct layout layout)
{
    if (layout.inner >= SHORT_RUN || layout.slices * layout.inner > STRIP / 2)
        return 0;
    size_t period = layout.slices * layout.inner;
    if (period * WIDEST_VECTOR <= STRIP) /* so that no vector is cut */
        period *= WIDEST_VECTOR;
    return STRIP - STRIP % period;
}
