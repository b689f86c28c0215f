/* A quantized GGUF model, seen as one in bfloat16. */
#pragma once

#include "api/model/sources/derived.h"

/* The first tensor that is quantized, or null. A type in which models are published may not count.
 */
const struct source_tensor *first_quantized(const struct source *gguf, bool counts_published);
bool widen_gguf(struct derived_source *, const struct source *gguf, const struct engine *);
