/* Turns bytes, cut anywhere, into whole little-endian values. A 4-bit code gets a byte. */
#pragma once

#include "api/base/error.h"
#include "engine/kernels/kernels.h"

/* Values come in multiples of this until the last, so that their codes never end within a byte. */
enum { SPAN_MULTIPLE = 8 };

/* The owner sets the first five members, and zeroes the rest. */
struct value_reader {
    const struct kernels *kernels;
    enum dtype dtype;
    bool big_endian;
    bool (*take)(void *context, const char *values, size_t count);
    void *context;

    size_t count; /* of the values that were taken so far */
    char carry[SPAN_MULTIPLE * DTYPE_MAX_BYTES];
    size_t carried;
};

bool value_reader_feed(struct value_reader *, struct bytes);
/* Hands on the last values, or refuses bytes that end within one. */
bool value_reader_end(struct value_reader *, struct error *);
