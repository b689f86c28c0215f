/* From parameters to a quantizer, with every rule that relates one parameter to another. */
#pragma once

#include "api/params/params.h"
#include "engine/modes/mode.h"

/*
 * Hides a profile's ranges from a request that gives a scale, and the other way round. Hides its
 * offset from one that gives `center`.
 */
void override_profile(struct params *);
/* Refuses a query that no parameter in the body could make valid. */
bool check_query(const struct params *);
/* The mode that is given, or else the default for the type and the blocks. */
const struct mode *read_mode(const struct params *, enum dtype type);
/* For quantize and the operations that share its parameters. `type` stands in for a missing T. */
bool read_quantizer(const struct params *, enum dtype type, struct quantizer *);
/* Whether rows of this width get other codes when they come as one flat list. */
bool width_changes_codes(const struct params *, size_t width);
/* Refuses a minimum above its maximum, and lists that cannot pair up. */
bool check_range_order(const struct params *, enum param min, enum param max);
