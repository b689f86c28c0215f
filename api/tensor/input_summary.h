/* What is noted of the values as they were sent, before any centring or rotation. */
#pragma once

#include "api/base/buffer.h"
#include "engine/centering.h"

/* Wider rows are no embeddings, and their mean would swell a profile. */
enum { WIDEST_MEAN = 1 << 16 };

/* It starts zeroed, and then notes nothing. */
struct input_summary {
    bool sums_squares; /* the owner sets it */
    struct square_sums squares;
    struct column_sums columns;
    struct buffer sum_storage, mean_storage;
};

/* Has it sum the columns too, of rows of this width. Call it once, before the first span. */
bool summary_sum_columns(struct input_summary *, struct account *, size_t width);
void summary_add(struct input_summary *, const struct engine *, struct span);
/* The mean of the rows so far, of which there must be one, as floats. Call it once. Null on
 * failure. */
const struct buffer *summary_mean(struct input_summary *, struct account *);
