/* Makes spans end where their taker needs them to, such as with a stripe or a row. */
#pragma once

#include "api/base/buffer.h"
#include "engine/layout.h"

/* The owner sets the first four members, and zeroes the rest. */
struct gather {
    struct account *account;
    struct layout layout;
    size_t size; /* the slices of a stripe */
    bool (*take)(void *context, struct span stripes);

    struct span waiting; /* the start of a stripe; it lies in `storage` */
    struct buffer storage;
};

/* Hands on the stripes that are whole now. All spans must have one type. */
bool gather_add(struct gather *, struct span, void *context);
/* Hands on the short stripe with which the tensor may end. */
bool gather_end(struct gather *, void *context);
