/* What evaluate finds, as sums that add up over tensors. */
#pragma once

#include "api/tensor/result.h"
#include "engine/analysis/loss.h"

struct figures {
    size_t count, stored_bytes, non_finite;
    struct loss loss;
    bool has_loss; /* a mode with no inverse has none */
    bool counts_non_finite;
};

void figures_add(struct figures *total, const struct figures *part);
void report_figures(struct result *, const struct figures *);
