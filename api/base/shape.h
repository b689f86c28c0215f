/* The dimensions of a tensor. */
#pragma once

#include "api/base/error.h"
#include "engine/layout.h"

#define UNKNOWN_DIM SIZE_MAX /* a -1, which follows from the count of values */
/* Dimensions other than 0 multiply to this at most, so no size made from them overflows. */
#define MAX_VALUES ((size_t)1 << 53)

struct shape {
    size_t rank;
    size_t dims[MAX_RANK];
};

static inline struct shape shape_of(const size_t *dims, size_t rank)
{
    assert(rank <= MAX_RANK);
    struct shape
        shape; /* zeroing all its dimensions would show in a request of many small tensors */
    shape.rank = rank;
    shape.dims[0] = 0;
    for (size_t d = 0; d < rank; d++)
        shape.dims[d] = dims[d];
    return shape;
}

/* Adds a last dimension. False if that would pass MAX_RANK or MAX_VALUES. */
bool shape_add(struct shape *, size_t dim);
/* The product of the dimensions from `first` on, or UNKNOWN_DIM if one of them is. */
size_t shape_count(const struct shape *, size_t first);
/* The product of all dimensions but the last. */
size_t shape_rows(const struct shape *);
/* The last dimension. A scalar is one row of one value. */
static inline size_t shape_width(const struct shape *shape)
{
    return shape->rank ? shape->dims[shape->rank - 1] : 1;
}
/* Gives a shape's unknown dimension the size that makes `count` values. False if none does. */
bool shape_fit(struct shape *, size_t count);

enum { SHAPE_TEXT_BYTES = 3 * MAX_RANK + 24 };
/* As 2,3 */
void write_dims(struct writer *, const struct shape *);
/* As [2,3], for a message: shape_text(shape).text */
struct shape_text {
    char text[SHAPE_TEXT_BYTES];
};
struct shape_text shape_text(const struct shape *);
