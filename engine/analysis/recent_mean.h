/* The mean of the latest rows of a stream. A row fades as more follow it. */
#pragma once

#include "engine/centering.h"

/* After this many rows, an older one counts 1/e as much. */
enum { RECENT_ROWS = 100 };

/* It starts zeroed, but for `means`, which points to a zero for each column. */
struct recent_mean {
    double *means;
    double squared_length; /* the mean of the rows' own */
    size_t rows;           /* in all */
};

/* `squares` is the sum of the squares of those rows' values. */
void recent_mean_add(struct recent_mean *, struct column_sums, double squares);
/* The cosine with a sample's mean. NaN where it would be mostly noise. */
double recent_alignment(const struct recent_mean *, struct row sample_mean);
