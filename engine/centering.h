/* The mean of a tensor's rows, and moving the rows by such a vector. */
#pragma once

#include "engine/pool.h"

/* A value for each column of a tensor. */
struct row {
    const float *values;
    size_t width;
};

/* Each column is summed in its own order, so no sum depends on the CPU or on the cuts. */
struct column_sums {
    double *sums;
    size_t width, count; /* the count is of values */
};

/* Takes the tensor's next span, of any type. A value that is not finite counts as 0. */
void add_to_columns(struct column_sums *, const struct engine *, struct span);
/* The cosine between sums and a row of their width. It is NaN if either is all zeros. */
double cosine_between(const double *sums, struct row);

/* These take float32 values, which may lie at `out` themselves. */
void subtract_row(struct row, const struct engine *, struct span, bool clears_nan, float *out);
void add_row(struct row, const struct engine *, struct span, float *out);
