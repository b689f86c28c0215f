/* The mean of the latest rows of a stream. A row fades as more follow it. */
#pragma once

#include "engine/centering.h"

/* After this many rows, an older one counts 1/e as much. */
enum { RECENT_ROWS = 100 };

/* It starts zeroed, but for `means`, which points to a zero for each column. */
struct recent_mean {
    double *means;
    double squared_length; /* the mean of the rows' own */
    double misfit_share;   /* of the latest rows, those of another width */
    size_t rows;           /* in all */
};

/* Adds rows as if multiplied by `scale`. `squares` is the sum of the squares of their values. */
void recent_mean_add(struct recent_mean *, struct column_sums, double squares, double scale);
/* Adds rows of another width. */
void recent_mean_add_misfits(struct recent_mean *, size_t rows);
/* The cosine with a sample's mean, in which misfits count as 0. NaN if it is mostly noise. */
double recent_alignment(const struct recent_mean *, struct row sample_mean);
