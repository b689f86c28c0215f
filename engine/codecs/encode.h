/* Quantizing the rows of a matrix with its codec. */
#pragma once

#include "engine/codecs/codec.h"
#include "engine/pool.h"

/* Rows are quantized in tiles of this many. No result depends on how many tiles one call takes. */
size_t tile_rows(const struct matrix_format *);

/* Takes whole tiles, and adds to any loss. False if a weight or a scale is not finite. */
bool encode_rows(const struct matrix_format *, const struct engine *, struct matrix_rows,
                 struct weight_loss *);
