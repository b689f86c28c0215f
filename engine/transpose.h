#pragma once

#include "engine/pool.h"

/* Copies a column-major tensor of these dimensions into row-major order. */
void transpose(const struct engine *, const void *in, void *out, const size_t *dims, size_t rank,
               size_t element_bytes);
