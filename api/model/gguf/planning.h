/* The part of making a plan that is particular to GGUF. */
#pragma once

#include "api/model/plan.h"

bool plan_gguf(struct model_plan *);
/* Gives Q4_K to a matrix whose type needs importance that the file lacks. */
bool spare_unmeasured(struct model_plan *);
