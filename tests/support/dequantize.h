/* Reads a converted matrix back by compressed-tensors' own definitions, with no code of quantd's.
 */
#pragma once

#include "tests/support/model.h"

/* Value `index` of a tensor of any float type, or of bytes that hold E8M0. */
double stored_float(const struct opened_shard *, const char *name, size_t index);
/* The weight that a loader gets at this place of a module's matrix. */
double restored_weight(const struct opened_shard *, const char *module, size_t columns, size_t row,
                       size_t column);
