/* How many of a row's nearest neighbours are still its nearest after quantization. */
#pragma once

#include "engine/analysis/loss.h"

enum metric { METRIC_DOT, METRIC_COSINE, METRIC_L2, METRICS };
enum { NEIGHBOURS = 10 };

struct matrix {
    const float *values;
    size_t rows, columns; /* more than NEIGHBOURS rows, and at least one column */
    const float *offset;  /* what was subtracted from each row, or null */
};

struct recall {
    double plain;
    double rescored; /* with the candidates, ten or more, in place of the ten nearest by codes */
};

size_t recall_scratch_bytes(struct matrix, size_t candidates);

/*
 * The mean share that the first 100 rows keep of their ten nearest, ties going to the earlier
 * row. Codes count as plain numbers, and bits by Hamming distance. Blocks and minifloats have no
 * such order, so they count as dequantized. Codes of rows with an offset are ranked by L2, which
 * alone survives it. Among the floats, a value that is not finite counts as 0.
 */
struct recall recall_at_10(const struct round_trip *, const struct engine *, struct matrix,
                           enum metric, size_t candidates, void *scratch);
