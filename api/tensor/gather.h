/* Recuts spans so that each holds whole block rows, by buffering the start of an unfinished one. */
#pragma once

#include "api/base/buffer.h"
#include "engine/layout.h"

/* The owner sets the first four members, and zeroes the rest. */
struct gather {
    struct account *account;
    struct layout layout;
    size_t size; /* the slices of a block row */
    bool (*take)(void *context, struct span block_rows);

    struct span waiting; /* the start of a block row; it lies in `storage` */
    struct buffer storage;
};

/* Hands on the block rows that are whole now. All spans must have one type. */
bool gather_add(struct gather *, struct span, void *context);
/* Hands on the short block row with which the tensor may end. */
bool gather_end(struct gather *, void *context);
