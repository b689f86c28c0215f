/* A recipe that takes one tensor's rows or columns in another order, and may change their values.
 */
#pragma once

#include "api/model/sources/derived.h"

/*
 * From `first` on, the input has runs of `outer` groups, each of `inner` units. The result has the
 * first unit of every group, then the second of every group, and so on. All zeros change nothing.
 */
struct regrouping {
    size_t first, outer, inner, unit;
};

/* Of every `period` rows, `count` are taken, from the row `first` on. All zeros take every row. */
struct picking {
    size_t period, first, count;
};

struct reordering {
    size_t row_values; /* 1 where each value counts as a row */
    struct regrouping rows, columns;
    struct picking picked;
    /* For a result in float32, applied in this order. */
    bool adds_one, is_negated_exponential;
    float factor;
};

struct recipe reordered_input(const struct reordering *);
