/* The search for scales with less error than a codec's own rule gives. */
#pragma once

#include "engine/codecs/block_batch.h"

/* Tries each of the codec's search factors, and leaves every block's best grid in `best`. */
void search_grids(struct block_batch *, struct ranges, struct grids best);
