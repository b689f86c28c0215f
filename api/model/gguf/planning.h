/* The part of making a plan that is particular to GGUF. */
#pragma once

#include "api/model/plan.h"

bool plan_gguf(struct model_plan *);
