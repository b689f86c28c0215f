/* What a round trip through codes loses. No result depends on the CPU or the thread count. */
#pragma once

#include "engine/run.h"

struct round_trip {
    struct plan forward, backward, clamp;
};

/* The table is from table_for_dequantize(). */
struct round_trip round_trip_of(const struct quantizer *, struct plan forward, const float *table,
                                size_t columns);

enum { LONG_CHUNK = 2 * CHUNK };
/* Gives up to a long chunk of values as they come back from their codes. */
void restore(const struct round_trip *, const struct engine *, struct span, float *restored);
void restore_in_place(const struct round_trip *, const struct engine *, float *values,
                      size_t count);

/* Equal bins between edges[0] and edges[bins], which hold every finite value. */
struct histogram {
    size_t bins; /* 0 for none */
    double *edges;
    uint64_t *counts;
    double *squared_errors;
};

/* From aligned float32 values. If none is finite, no edge is. */
void set_edges(struct histogram, struct span);

/*
 * Adds each slice's squared error to its sum, on the calling thread. The slices follow each other
 * in `values`, and only finite values count.
 */
void add_squared_errors(const struct round_trip *, const struct engine *, const float *values,
                        double *sums);

size_t loss_scratch_bytes(size_t count, size_t bins);
/* Measures aligned float32 values, and fills the histogram's counts and squared errors. */
struct loss measure_loss(const struct round_trip *, const struct engine *, struct span,
                         struct histogram, void *scratch);
/* The same for values that have been restored already. Its `clipped` means nothing. */
struct loss measure_errors(const float *restored, const struct engine *, struct span,
                           struct histogram, void *scratch);

/* These two take a span of any type. The plan is from plan_for_counting(). */
size_t count_clipped(const struct plan *, const struct engine *, struct span);
void add_span_squares(struct square_sums *, const struct engine *, struct span);
double sum_of_squares(const struct square_sums *);
