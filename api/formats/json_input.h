/* The input of a JSON body on its way to the sink: numbers, or strings that each hold a row's
 * bytes. */
#pragma once

#include "api/formats/format.h"
#include "api/formats/json_numbers.h"

/* The owner sets the first two members, and zeroes the rest. */
struct json_input {
    const struct decoding *decoding;
    bool params_may_follow;

    bool has_begun, has_strings;
    size_t rows, row_bytes; /* of the strings */
    struct buffer unescaped;
    struct buffer
        held; /* strings of codes, each with a quote after it, while their encoding may follow */
};

/* The rules by which a scanner feeds it. */
struct scanner_rules json_input_rules(struct json_input *);
/* The last dimension of a scanner's value, in the sink's terms; UNKNOWN_DIM before a row has ended.
 */
size_t json_input_width(const struct json_input *, const struct number_scanner *);
/* Once the parameters are final. For strings, `shape` lacks its last dimension, which this adds. */
bool json_input_end(struct json_input *, struct shape, struct ids, size_t first_null);
