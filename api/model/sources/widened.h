/* A quantized source, seen as a model in bfloat16. Each weight takes the place of its codes. */
#pragma once

#include "api/model/sources/derived.h"

/*
 * Gives the widened source, or `stored` itself if none of its weights is quantized. Null on
 * failure. FP8 and gpt-oss's MXFP4 are always read, and the other schemes only if `takes_all`.
 */
const struct source *widen_source(struct source_chain *, const struct source *stored,
                                  bool takes_all);
