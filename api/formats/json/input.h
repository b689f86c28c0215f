/* A JSON input on its way to the sink: numbers, or a string of bytes for each row. */
#pragma once

#include "api/formats/format.h"
#include "api/formats/json/numbers.h"

/* The owner sets the first two members, and zeroes the rest. */
struct json_input {
    const struct decoding *decoding;
    bool params_may_follow;

    bool has_begun, has_strings;
    size_t rows, row_bytes; /* of the strings */
    struct magnitudes {
        size_t count, tiny, huge;
    } first_floats; /* those of the first string, if it is read as float32 */
    struct buffer unescaped;
    /* Rows of codes that wait for `encoding` to be final. A quote ends each. */
    struct buffer held;
};

/* The rules by which a scanner feeds it. */
struct scanner_rules json_input_rules(struct json_input *);
/* The last dimension of a scanner's value, as the sink sees it; UNKNOWN_DIM until a row ends. */
size_t json_input_width(const struct json_input *, const struct number_scanner *);
/* Once the parameters are final. For strings, `shape` lacks its last dimension, which this adds. */
bool json_input_end(struct json_input *, struct shape, struct ids, size_t first_null);
