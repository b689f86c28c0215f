/* For the codecs of compressed-tensors: the search for scales with less error than the formula
 * gives. */
#pragma once

#include "engine/codecs/codec.h"

/* As a codec's encode(), for groups of up to 128 values. The zero points must start as zeros. */
bool encode_by_search(const struct matrix_format *, const struct kernels *, struct matrix_rows,
                      struct weight_loss *);
