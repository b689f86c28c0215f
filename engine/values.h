/* Reading a span of any type as float32, and finding the values that an operation must refuse. */
#pragma once

#include "engine/pool.h"

/* The most values that one call of as_floats() takes. */
static inline size_t floats_at_once(struct span span)
{
    return span.dtype == DTYPE_FLOAT32 ? span.count : CHUNK;
}

/* The span itself if it is float32, else its values widened into `chunk`, which has room. */
static inline struct span as_floats(const struct kernels *kernels, struct span span, float *chunk)
{
    if (span.dtype == DTYPE_FLOAT32)
        return span;
    kernels->widen[span.dtype](span.data, chunk, span.count);
    return (struct span){DTYPE_FLOAT32, chunk, span.first, span.count};
}

/* The values that up to a chunk of minifloat codes stand for, whatever type holds the patterns. */
struct span as_minifloat_values(const struct kernels *, struct span, enum dtype minifloat,
                                float chunk[CHUNK]);

/* These return an index in the tensor, or NO_INDEX. */
size_t first_non_finite(const struct engine *, struct span, bool infinity_counts);
size_t first_non_code(const struct engine *, struct span, enum dtype code_type);

/* The first value of a span, exact but for 64-bit integers beyond 2^53. */
double span_value(const struct kernels *, struct span);
