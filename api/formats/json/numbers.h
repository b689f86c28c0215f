/* A scanner for a number or nested lists of numbers, which may be cut anywhere. */
#pragma once

#include "api/base/buffer.h"
#include "api/base/shape.h"
#include "engine/kernels/kernels.h"

enum { MAX_NUMBER_BYTES = 2048 };

/* For an object in place of a row: JSON.stringify writes a typed array as {"0": ..., "1": ...}. */
#define TYPED_ARRAY_ADVICE \
    "in JavaScript, pass a Float32Array through Array.from before JSON.stringify"

/* What its owner decides. */
struct scanner_rules {
    struct account *account;
    const struct kernels *kernels; /* null to do without */
    const char *name;              /* of the member, for messages */
    enum dtype dtype;              /* float32, or float64 to keep large codes exact */
    bool takes_null;
    bool (*take)(void *context, struct bytes numbers);
    /* Gets the inside of a string that stands for a row. If null, strings are numbers. */
    bool (*take_string)(void *context, struct bytes text);
    void *context;
};

struct number_scanner {
    struct scanner_rules rules;

    bool done;
    /* Whole once done. Its last dimension is known as soon as the first row has ended. */
    struct shape shape;
    size_t count, first_null;
    bool has_strings; /* they are counted as its values */

    enum { VALUE, VALUE_OR_CLOSE, COMMA_OR_CLOSE, IN_STRING } expects;
    bool has_rank;
    size_t depth;
    size_t lengths[MAX_RANK + 1]; /* of the open list at each depth */
};

void scanner_begin(struct number_scanner *, const struct scanner_rules *);
/* Takes bytes up to the end of the value. `token` starts empty, and holds whatever is cut. */
bool scan_numbers(struct number_scanner *, struct buffer *token, struct bytes *);
