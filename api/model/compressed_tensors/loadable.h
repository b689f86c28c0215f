/* Refuses a plan whose result a runtime would fail to load, or would load as another model. */
#pragma once

#include "api/model/plan.h"

/* For a plan whose matrices are selected. It looks at names, and not yet at shapes. */
bool check_loadable(const struct model_plan *);
