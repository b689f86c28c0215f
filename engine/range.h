/* Finding each slice's range, a span at a time and in any order. */
#pragma once

#include "engine/plan.h"

void ranges_begin(struct ranges);
/* Returns whether the span holds a NaN, which counts as 0, or an infinity, which is left out. */
bool ranges_add(struct ranges, const struct engine *, struct layout, struct span);
/* A slice with no finite value gets [0, 0]. */
void ranges_end(struct ranges);
