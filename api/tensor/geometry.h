/* A tensor's shape and layout, from what the body and the parameters say. */
#pragma once

#include "api/params/params.h"
#include "api/tensor/tensor.h"

/* What the intake's consumer needs of the values. It follows from the final parameters. */
struct consumer_needs {
    bool has_axis;
    int axis; /* as given, so it may count from the end, or be AXIS_ROWS */
    size_t block_size;
    bool derives_grids;   /* those of blocks or rows grow with the values, so the axis may be
                             open-ended */
    bool wants_width;     /* of the rows, where there is more than one dimension */
    bool wants_all_first; /* it starts only when intake_kept() has every value */
    bool centers, rotates;
    bool keeps_values;    /* it will ask for intake_kept() */
    enum dtype raw_dtype; /* what bytes are, if the body does not say */
};

/* Sets the shape. `count` may be UNKNOWN_DIM; of packed codes, the last may be padding. */
bool find_shape(struct tensor *, const struct params *, const struct shape *body_shape,
                size_t count, bool is_packed);
/* Sets the axis. Sets the layout too, and `is_found`, if the dimensions for that are known. */
bool find_layout(struct tensor *, const struct consumer_needs *, bool *is_found, struct error *);
/* How many grids the consumer will allocate when it starts. The layout must have been found. */
size_t grids_at_start(const struct tensor *, const struct consumer_needs *);
