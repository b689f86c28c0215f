/*
 * One tensor's way to codes or back: a quantizer, a grid for each slice or block, the plan that
 * follows from them, and the output. It is built from parameters alone, a profile's among them, and
 * knows no request or format.
 *
 * Its phases are check, start, spans and finish. Where the grids come from the data, the spans are
 * observed first, and can be converted only after the finish. A block or a row needs no values but
 * its own, so those are converted as they come.
 */
#pragma once

#include "api/base/stop.h"
#include "api/tensor/conversion_grids.h"

/* Reads the quantizer and the axis from quantize's parameters. `type` stands in for a missing T. */
bool conversion_check(struct conversion *, enum dtype type);
/* For an operation with its own quantizer. `min` and `max` name its range, or are PARAMS. */
bool conversion_check_quantizer(struct conversion *, struct quantizer, enum param min,
                                enum param max);

/*
 * For an owner that wants the codes alone. If each row's range comes from the data, the rows are
 * then converted as they come, and there is never a plan for the whole tensor.
 */
void conversion_stream_rows(struct conversion *);
/* Gives the whole tensor one grid, whatever `axis` says. */
void conversion_drop_axis(struct conversion *);

/* Takes the grids that are given and makes the plan, or prepares to find grids in the data. */
bool conversion_start(struct conversion *, const struct tensor *);

/* Prepares to convert whole rows, or whole rows of blocks, as their values arrive. */
void conversion_gather_rows(struct conversion *);
/* Extends the ranges that come from the data, and notes any value that is not allowed. */
bool conversion_observe(struct conversion *, struct span);
/* Appends the plan's output for the next span, and notes any value that is not allowed. */
bool conversion_convert(struct conversion *, struct span);
/* Refuses the first value that was noted. */
bool conversion_check_values(const struct conversion *);

/* After the last span: makes the plan if it was waiting for the ranges, or ends the last block. */
bool conversion_finish(struct conversion *, const struct tensor *);
/* Makes the plan, and completes the grids that a client is told: adjusted ranges, or scales. */
bool conversion_plan(struct conversion *);

/* Makes the plans from floats to codes and back, for the present grids. */
bool conversion_round_trip(struct conversion *, struct round_trip *);
/* For a planned conversion whose mode has an inverse: the range that each grid's codes cover. */
bool conversion_covered_ranges(struct conversion *, struct ranges *covered);

/* Replaces the plan with its inverse, which turns codes into floats. */
bool conversion_reverse(struct conversion *);
/* Frees all but the grids and the output. */
void conversion_trim(struct conversion *);
