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
#include "api/params/quantizer.h"
#include "api/tensor/gather.h"
#include "api/tensor/tensor.h"
#include "engine/analysis/loss.h"

/*
 * The owner sets the first three members and zeroes the rest, which it may then only read. The
 * buffers are on the account, so one thread at a time may use it.
 */
struct conversion {
    const struct params *params;
    const struct engine *engine;
    struct account *account;

    /* From the check on. */
    struct quantizer quantizer;
    bool has_axis;
    int axis;                        /* as given, so it may be AXIS_ROWS */
    enum param min_param, max_param; /* that give the ends of the ranges, or PARAMS */
    bool from_data;                  /* a bound of the range is not given */
    bool streams_rows;               /* see conversion_stream_rows() */

    /* From the start on. */
    struct layout layout;
    struct grids grids;      /* may be a profile's, and then must not be written */
    struct plan plan;        /* with grids from the data, only after the finish */
    size_t first_non_finite; /* of the values that `non_finite` does not allow, or NO_INDEX */
    struct buffer output;

    struct buffer min_storage, max_storage, scale_storage, zero_point_storage;
    struct buffer forward_table, backward_table, covered_ranges;
    struct gather block_rows;
};

/* Whether a range, one end of it, or a scale was given. Only then can values be clipped. */
static inline bool has_given_grids(const struct conversion *conversion)
{
    return conversion->quantizer.scale_given || conversion->min_param != PARAMS ||
           conversion->max_param != PARAMS;
}

/* Whether the grids grow with the values, which are converted as they come. */
static inline bool derives_grids(const struct conversion *conversion)
{
    return conversion->streams_rows || (conversion->from_data && conversion->quantizer.block_size);
}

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
/* Makes the plan, and completes the grids that a client is told: adjusted ranges, or scales. */
bool conversion_plan(struct conversion *);

/* Makes the plans from floats to codes and back, for the present grids. */
bool conversion_round_trip(struct conversion *, struct round_trip *);
/* For a planned conversion whose mode has an inverse: the range that each grid's codes cover. */
bool conversion_covered_ranges(struct conversion *, struct ranges *covered);
/* The shape of the grids' arrays, such as that of the scales. */
struct shape conversion_grid_shape(const struct conversion *, const struct tensor *);

/* Replaces the plan with its inverse, which turns codes into floats. */
bool conversion_reverse(struct conversion *);
/* Frees all but the grids and the output. */
void conversion_trim(struct conversion *);
