/* Narrowing each slice's range from the minimum and maximum of a sample. */
#pragma once

#include "engine/plan.h"

struct calibration {
    const struct engine *engine;
    const struct scheme *scheme;
    double percentile;
    size_t length; /* of a slice; not 0 */
};

/* A method narrows the range of one slice, in which NaN counts as 0 and infinity is left out. */
typedef struct grid calibration_method(const struct calibration *, const float *slice, struct grid);

/* To NumPy's linear percentiles 100 - percentile and percentile. */
calibration_method percentile_range;
/* To the range with the least squared error that a search finds, the present one included. */
calibration_method least_error_range;

/* Narrows every range. The slices lie one after another in `values`. */
void calibrate(const struct calibration *, calibration_method *, const float *values, struct grids);
