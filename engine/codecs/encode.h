/* Quantizing the rows of a matrix with its codec. */
#pragma once

#include "engine/codecs/codec.h"
#include "engine/pool.h"

struct weight_loss {
    double squared_signal, squared_error;
};

static inline void weight_loss_add(struct weight_loss *total, struct weight_loss part)
{
    total->squared_signal += part.squared_signal;
    total->squared_error += part.squared_error;
}

/* Rows are quantized in tiles of this many. No result depends on how many tiles one call takes. */
size_t tile_rows(const struct matrix_format *);

/* Whole tiles, of which the matrix's last may be short; and room for their parts. */
struct matrix_rows {
    const char *in;
    size_t count;
    char *out[PARTS];
};

/* Adds to the loss, unless that is null. False if a weight or a scale is not finite. */
bool encode_rows(const struct matrix_format *, const struct engine *, struct matrix_rows,
                 struct weight_loss *);
