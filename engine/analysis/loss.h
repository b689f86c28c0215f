/* What a round trip through codes loses. No result depends on the CPU or the thread count. */
#pragma once

#include "engine/plan.h"

struct round_trip {
    struct plan forward;
    const float *backward; /* from table_for_dequantize() */
};

/* Equal bins between edges[0] and edges[bins], which hold every finite value. */
struct histogram {
    size_t bins; /* 0 for none */
    double *edges;
    uint64_t *counts;
    double *squared_errors;
};

/* Spans are of aligned float32. NaN counts as 0. This one runs on the calling thread alone. */
double squared_error(const struct round_trip *, const struct engine *, struct span);

size_t loss_scratch_bytes(size_t count, size_t bins);
/* Also fills the histogram's counts and squared errors. */
struct loss measure_loss(const struct round_trip *, const struct engine *, struct span,
                         struct histogram, void *scratch);
