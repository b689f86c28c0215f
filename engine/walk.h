/* Running a plan on the calling thread. */
#pragma once

#include "engine/plan.h"

/* As plan_run(), for a span that is not empty. */
bool walk_tile(const struct plan *, const struct kernels *, struct span, void *out);
/* How many values of a span lie outside their range, by a plan_for_counting(). NaN counts as 0. */
size_t count_outside(const struct plan *, const struct kernels *, struct span);
