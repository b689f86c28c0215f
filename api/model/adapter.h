/* Merges a LoRA into a model as its weights are read. */
#pragma once

#include "api/model/plan.h"

/* A source widened as by widen_source(), with the plan's adapter merged if there is one. Null on
 * failure. */
const struct source *open_merged_floats(struct model_plan *, const struct source *stored,
                                        bool takes_all);
