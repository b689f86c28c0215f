/* Converting the rows of a matrix. */
#pragma once

#include "engine/pool.h"
#include "engine/weights/matrix.h"

/* Rows from the start of a band to the end of one, or of the matrix; and room for their outputs. */
struct rows {
    const char *in;
    size_t count;
    char *out[PARTS];
};

/* Adds to the loss if the plan measures it. False if a weight or a scale is not finite. */
bool convert_rows(const struct matrix_plan *, const struct engine *, struct rows,
                  struct weight_loss *);
