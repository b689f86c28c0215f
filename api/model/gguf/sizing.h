/* --size: the types that lose least within a number of bytes. */
#pragma once

#include "api/model/plan.h"

/* Also sets the plan's scheme to the one that is nearest in size. Refuses a size that cannot be
 * reached. */
bool fit_size(struct model_plan *);
