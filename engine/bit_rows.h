/* Packed bits whose rows are no multiple of 8, where each row must start on a byte of its own. */
#pragma once

#include "engine/dtype.h"

enum { BIT_ROWS_SLACK = 8 }; /* both arrays need this many bytes past what they hold */

struct bit_rows {
    const uint8_t *bits; /* from the top bit down, with no gap between rows */
    size_t count;        /* of bits; they end with a row, or with a byte of the output */
    size_t row;          /* the bits in each row */
    size_t column;       /* of the first bit; a multiple of 8 */
    uint8_t flip;        /* each byte of the output is XORed by it */
};

/* Fills each row's last byte with zeros, and returns the bytes written. */
size_t pad_bit_rows(struct bit_rows, uint8_t *out);
