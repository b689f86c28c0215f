/* Makes a plan. Whatever can be refused by names and shapes is refused here, before any work. */
#pragma once

#include "api/model/container.h"

/* Null ends them. The first that has a scheme gets it, unless another demands the job. */
extern const struct container *const containers[];

/* Checks the parameters alone, so it needs no source. Call it first. */
bool read_model_options(struct model_plan *);
bool make_plan(struct model_plan *, const struct source *);
