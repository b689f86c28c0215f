/* Cuts stacks of experts into matrices, and puts them together again. */
#pragma once

#include "api/model/plan.h"

enum { MAX_EXPERTS = 1 << 14 }; /* in one layer */

/*
 * These two set the plan's source, from one whose weights are floats. The first cuts up every
 * known stack, but for those that `is_left` has a flag for, by their number. That may be null.
 */
bool split_stacks(struct model_plan *, const struct source *floats, const bool *is_left);
/* The form in which a model in floats loads. */
bool stack_experts(struct model_plan *, const struct source *floats);
