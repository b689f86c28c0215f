/* Quantizing with a range for each row, found while the row is in the cache. */
#pragma once

#include "engine/plan.h"

struct rows_outcome {
    bool met_non_finite; /* NaN counts as 0, and infinity stays out of the range */
    float least;         /* of the values, if that is below 0 */
    size_t overflow;     /* the row whose numbers left float32, where it stopped; or NO_INDEX */
};

/*
 * The span is whole rows. `grids` are those of the whole tensor: this fills the span's part, and
 * writes its codes as plan_run() does.
 */
struct rows_outcome quantize_rows(const struct quantizer *, size_t width, struct grids,
                                  const struct engine *, struct span, void *out);
