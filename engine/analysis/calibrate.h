/* Narrowing each slice's range from the minimum and maximum of a sample. */
#pragma once

#include "engine/plan.h"

struct calibration {
    const struct engine *engine;
    const struct quantizer *quantizer;
    double percentile;
    size_t length; /* of a slice; not 0 */
};

/* A method narrows the ranges of a few slices. NaN counts as 0, and infinity is left out. */
enum { SLICES_AT_ONCE = 128 };
typedef void calibration_method(const struct calibration *, const float *slices, struct ranges);

/* To NumPy's linear percentiles 100 - percentile and percentile. */
calibration_method narrow_to_percentiles;
/* To the range with the least squared error that a search finds, the present one included. */
calibration_method narrow_to_least_error;

/* Narrows every range. The slices lie one after another in `values`. */
void calibrate(const struct calibration *, calibration_method *, const float *values,
               struct ranges);
