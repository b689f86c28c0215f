/* The steps that the codecs of compressed-tensors share. */
#pragma once

#include "engine/codecs/codec.h"

/* A codec's encode(), by its fit(), any search, and its two functions that pack. */
bool encode_in_batches(const struct matrix_format *, const struct kernels *, struct matrix_rows,
                       struct weight_loss *);

/* The peak gets the highest code. As in llm-compressor, that is 7.5 or 127.5 for integers. */
void fit_symmetric(const struct matrix_format *, struct ranges, struct grids);

void pack_bytes_as_they_are(const struct kernels *, const uint8_t *codes, size_t count,
                            uint8_t *out);
void pack_two_to_a_byte(const struct kernels *, const uint8_t *codes, size_t count, uint8_t *out);
/* The same for signed codes, with 8 added to each. */
void pack_offset_int4(const struct kernels *, const uint8_t *codes, size_t count, uint8_t *out);

/* Stores scales in the weights' own type, which holds them exactly. */
void pack_float_scales(const struct matrix_format *, struct grids, size_t first_block,
                       char *const parts[PARTS]);
