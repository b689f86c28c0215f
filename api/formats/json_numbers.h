/* A scanner for a number or nested lists of numbers, which may be cut anywhere. */
#pragma once

#include "api/base/buffer.h"
#include "api/base/shape.h"

enum { MAX_NUMBER_BYTES = 2048, NUMBER_BATCH = 256 };

struct number_scanner {
    /* Set by the caller; the rest starts as zero. */
    struct account *account;
    const char *name; /* of the member, for messages */
    bool takes_strings, takes_null;
    size_t first_null; /* starts as NO_INDEX */
    bool (*take)(void *context, const double *numbers, size_t count);
    void *context;

    bool done;
    struct shape shape; /* valid once done */

    enum { VALUE, VALUE_OR_CLOSE, COMMA_OR_CLOSE } expects;
    bool has_rank;
    size_t depth, count;
    size_t lengths[MAX_RANK + 1]; /* of the open list at each depth */
};

/* Takes bytes up to the end of the value. `token` holds a number that is cut, and starts empty. */
bool scan_numbers(struct number_scanner *, struct buffer *token, struct bytes *);
