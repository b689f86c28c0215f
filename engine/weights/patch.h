/* Converting one band, on the calling thread. */
#pragma once

#include "engine/weights/matrix.h"

/* As convert_rows(), for the rows of one band. */
bool convert_patches(const struct matrix_plan *, const struct kernels *, const char *in,
                     size_t rows, char *const out[PARTS], struct weight_loss *);
