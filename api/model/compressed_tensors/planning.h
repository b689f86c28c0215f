/* The part of making a plan that is particular to compressed-tensors. */
#pragma once

#include "api/model/plan.h"

bool plan_compressed_tensors(struct model_plan *);
