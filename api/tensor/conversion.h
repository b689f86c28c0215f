/*
 * One tensor's way to codes or back: a scheme, a grid for each slice or block, the plan that
 * follows from them, and the output. It is built from parameters alone, a profile's among them, and
 * knows no request or format.
 *
 * Its phases are check, start, spans and finish. Where the grids come from the data, the spans are
 * observed first, and can be converted only after the finish. Blocks need no more than their own
 * stripe, so they are converted as they come.
 */
#pragma once

#include "api/params/scheme.h"
#include "api/tensor/gather.h"
#include "api/tensor/tensor.h"
#include "engine/analysis/loss.h"

/* The owner sets the first three members and zeroes the rest, which it may then only read. */
struct conversion {
    const struct params *params;
    const struct engine *engine;
    struct account *account;

    /* From the check on. */
    struct scheme scheme;
    bool has_axis;
    int axis;                  /* as given */
    enum param grid_params[2]; /* the parameter that gives each half of a grid, or PARAMS */
    bool from_data;            /* a bound of the range is not given */

    /* From the start on. */
    struct layout layout;
    struct grids grids;      /* may be a profile's, and then must not be written */
    struct plan plan;        /* with grids from the data, only after the finish */
    size_t first_non_finite; /* of the values that `non_finite` does not allow, or NO_INDEX */
    struct buffer output;

    struct buffer halves[2], forward_table, backward_table, covered_ranges;
    struct gather stripes;
};

static inline bool derives_blocks(const struct conversion *conversion)
{
    return conversion->from_data && conversion->scheme.block_size;
}

/* Reads the scheme and the axis from quantize's parameters. `type` stands in for a missing T. */
bool conversion_check(struct conversion *, enum dtype type);
/* For an operation with a scheme of its own. The two parameters give its ranges, unless PARAMS. */
bool conversion_check_scheme(struct conversion *, struct scheme, enum param min, enum param max);

/* Takes the grids that are given and makes the plan, or prepares to find grids in the data. */
bool conversion_start(struct conversion *, const struct tensor *);
/* Starts like conversion_start(), but leaves given grids as they stand and makes no plan. */
bool conversion_start_unplanned(struct conversion *, const struct tensor *);

/* Extends the ranges that come from the data, and notes any value that is not allowed. */
bool conversion_observe(struct conversion *, struct span);
/* Appends the plan's output for the next span, and notes any value that is not allowed. */
bool conversion_convert(struct conversion *, struct span);
/* Refuses the first value that was noted. */
bool conversion_check_values(const struct conversion *);

/* After the last span: makes the plan if it was waiting for the ranges, or ends the last block. */
bool conversion_finish(struct conversion *, const struct tensor *);
/* Puts the observed ranges, unadjusted, in the grids, where calibration may narrow them. */
bool conversion_end_ranges(struct conversion *, const struct tensor *);
/* Makes the plan from the grids' ranges, and turns those into the grids that a client is told. */
bool conversion_plan(struct conversion *);

/* The way to codes and back, for the present grids. */
bool conversion_round_trip(struct conversion *, struct round_trip *);
/* For a planned conversion whose mode has an inverse: the range that each grid's codes cover. */
bool conversion_covered_ranges(struct conversion *, struct grids *covered);
/* The shape of each half of the grids. */
struct shape conversion_grid_shape(const struct conversion *, const struct tensor *);

/* Makes the plan one from codes to floats. */
bool conversion_reverse(struct conversion *);
/* Frees all but the grids and the output. */
void conversion_trim(struct conversion *);

/* Refuses once the engine has been told to stop, after which nothing that it made is valid. */
bool check_not_stopped(const struct engine *, struct error *);
