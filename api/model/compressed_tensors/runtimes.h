/* Whether the runtimes that the user asks for load a plan's schemes, and what to do if not. */
#pragma once

#include "api/model/plan.h"

bool check_runtimes(const struct model_plan *);

/* How to give a parameter, for advice: "--group-size 64", or on the route "group_size=64". */
struct quotation setting(const struct model_plan *, enum param, const char *value);
