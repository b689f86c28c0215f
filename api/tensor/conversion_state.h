/* What a conversion holds. conversion.h has its phases. */
#pragma once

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
