/* The rows that a body's lists of numbers add up to. All rows must have one width. */
#pragma once

#include "api/formats/json/input.h"

struct row_list {
    struct json_input input;
    struct number_scanner scanner;
    size_t count, width, numbers, first_null;
    bool has_hinted_shape;
    struct buffer token;
};

void row_list_open(struct row_list *, struct decoding *);
/* Scans some of a value that is a row or a list of rows, and takes the scanned bytes. */
bool row_list_scan(struct row_list *, struct bytes *);
/* Counts the rows of a value whose scan is done. The body's only list has no rows if it is empty.
 */
bool row_list_add_scanned(struct row_list *, bool is_only_list);
