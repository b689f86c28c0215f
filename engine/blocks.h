/* Quantizing with a scale for each block, derived while the block is in the first cache. */
#pragma once

#include "engine/plan.h"

struct block_outcome {
    bool met_non_finite; /* NaN counts as 0, and infinity stays out of the range */
    bool overflows;      /* a scale left float32, so the output is not whole */
};

/*
 * The span is whole block rows, or ends with the tensor. `grids` are those of the whole tensor, and
 * the plan uses them: this fills the span's part, and writes its codes as plan_run() does.
 */
struct block_outcome quantize_blocks(const struct quantizer *, const struct plan *, struct grids,
                                     const struct engine *, struct span, void *out);
