/* Element types, and spans of values of one type. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ordered so that the types of codes come first, and then the one other type that we write. */
enum dtype {
    DTYPE_INT8,
    DTYPE_UINT8,
    DTYPE_INT16,
    DTYPE_UINT16,
    DTYPE_INT32,
    DTYPE_FLOAT32,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_FLOAT64,
    DTYPE_UINT32,
    DTYPE_INT64,
    DTYPE_UINT64,
    DTYPE_COUNT
};
enum { CODE_TYPES = DTYPE_FLOAT32, MAP_TYPES = DTYPE_FLOAT32 + 1, DTYPE_MAX_BYTES = 8 };

struct dtype_traits {
    const char *name; /* NumPy's */
    size_t bits;
    char kind;             /* NumPy's letter: i, u or f; 0 where it has no such type */
    const char *code_name; /* TensorFlow's; this and the limits are set for codes only */
    int64_t lowest, highest;
};
extern const struct dtype_traits dtypes[DTYPE_COUNT];

/* Values `first` to `first + count` of a row-major tensor: little-endian, at any alignment. */
struct span {
    enum dtype dtype;
    const void *data;
    size_t first, count;
};

#define NO_INDEX SIZE_MAX

/* A strip is as many values as a loop keeps on its stack, where they stay in the first cache. */
enum { STRIP = 512 };

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t divide_up(size_t count, size_t unit)
{
    return count / unit + (count % unit != 0);
}

/* The bytes that hold `count` values. It cannot overflow for up to 2^53 of them. */
static inline size_t dtype_bytes(enum dtype dtype, size_t count)
{
    return divide_up(count * dtypes[dtype].bits, 8);
}

/* The whole values that `bytes` hold. */
static inline size_t dtype_count(enum dtype dtype, size_t bytes)
{
    return 8 * bytes / dtypes[dtype].bits;
}

/* Up to `most` values of a span, from its value number `skip`. */
static inline struct span span_part(struct span span, size_t skip, size_t most)
{
    assert(skip <= span.count);
    return (struct span){span.dtype, (const char *)span.data + dtype_bytes(span.dtype, skip),
                         span.first + skip, min_size(most, span.count - skip)};
}
