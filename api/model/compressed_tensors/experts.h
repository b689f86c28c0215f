/* Cuts stacks of experts into matrices, and puts them together again. */
#pragma once

#include "api/model/plan.h"

enum { MAX_EXPERTS = 1 << 14 }; /* in one layer */

/* Both functions set the plan's source, from a source in floats. split_stacks() cuts up every known
 * stack, unless `is_left` flags the stack's number. `is_left` may be null. */
bool split_stacks(struct model_plan *, const struct source *floats, const bool *is_left);
/* The form in which a model in floats loads. */
bool stack_experts(struct model_plan *, const struct source *floats);
