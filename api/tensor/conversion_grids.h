/* Where a conversion's grids come from: the parameters, or the data. */
#pragma once

#include "api/tensor/conversion_state.h"

/* Finds the axis, and which parts of the grids are given. `min` and `max` may be PARAMS. */
bool conversion_check_grids(struct conversion *, enum param min, enum param max);
/* Refuses given grids that do not fit the tensor. */
bool conversion_take_layout(struct conversion *, const struct tensor *);
/* Starts like conversion_start(), but leaves given grids as they stand and makes no plan. */
bool conversion_start_unplanned(struct conversion *, const struct tensor *);
/* The shape of the grids' arrays, such as that of the scales. */
struct shape conversion_grid_shape(const struct conversion *, const struct tensor *);

/* Make room for `count` grids in all, and keep the grids that are set. */
bool conversion_grow_scales(struct conversion *, size_t count);
bool conversion_grow_ranges(struct conversion *, size_t count);
/* Puts the observed ranges, unadjusted, in the grids, where calibration may narrow them. */
bool conversion_end_ranges(struct conversion *, const struct tensor *);

/* Refuses a negative `least` for unsigned codes in a mode with no offset, as those start at 0. */
bool conversion_check_covered(const struct conversion *, float least);
/* `missing` names the parameter to blame, or is null. */
bool conversion_refuse_empty(const struct conversion *, const char *missing);
void conversion_refuse_overflow(const struct conversion *, size_t slice, bool is_by_scale);
