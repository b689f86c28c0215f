/*
 * What the operations share: a scheme, a grid for each slice (given, or found as values arrive),
 * and the plans that follow from them.
 */
#pragma once

#include "api/scheme.h"
#include "engine/plan.h"

struct job;

struct quantizer {
    struct scheme scheme;
    enum param sources[2];  /* the parameters that give the two halves of a grid */
    bool from_data;         /* a bound is not given */
    bool reply_needs_grids; /* nobody could decode the reply without its per-slice grids */

    struct grids grids; /* may be a profile's, and then must not be written */
    struct shape grid_shape;
    struct plan plan; /* from floats to codes */
    struct buffer grid_storage, forward, backward;
};

/* For an operation's check(): reads the scheme and the axis from quantize's parameters. */
bool quantizer_check(struct job *, enum dtype implied_type);
/* The second half of that, for an operation that has set the scheme itself. */
bool quantizer_check_sources(struct job *, enum param first, enum param second);

/* For start(): takes the given grids, or prepares to find them. */
bool quantizer_take_grids(struct job *);
/* The same, and makes the plan if the grids are given. */
bool quantizer_start(struct job *);

/* For span(): widens the ranges that come from the data, and notes values that are not allowed. */
bool quantizer_observe(struct job *, struct span);
/* For span(): appends the plan's output to the job's, or only observes if the intake keeps. */
bool quantizer_span(struct job *, struct span);

/* For finish(), where `from_data` holds: settles the ranges, before any widening. */
bool quantizer_end_ranges(struct job *);
/* Turns the grids into the plan, and into the grids that the client is told. */
bool quantizer_fit(struct job *);
/* Those two, if the plan is still to be made. */
bool quantizer_finish(struct job *);
/* That, and then converts what quantizer_span() has not. */
bool quantizer_convert_kept(struct job *);

/* The table for the way back, from fitted grids. Null on failure. */
const float *quantizer_invert(struct job *);
/* Adds the grids to the result, as a tensor for each half. */
void quantizer_report_grids(struct job *, const char *first, const char *second);
