/* From parameters to a scheme, with every rule that relates one parameter to another. */
#pragma once

#include "api/params.h"
#include "engine/modes/mode.h"

/* For quantize and the operations that share its parameters. `type` stands in for a missing T. */
bool read_scheme(const struct params *, enum dtype type, struct scheme *);
/* Refuses a minimum above its maximum, and lists that cannot pair up. */
bool check_range_order(const struct params *, enum param min, enum param max);
