/* A quantized GGUF model, seen as one in bfloat16. */
#pragma once

#include "api/model/sources/derived.h"

/* The first tensor that is quantized, or null. A published type counts only on request. */
const struct source_tensor *first_quantized(const struct source *gguf, bool counts_published);
/* Null on failure. */
const struct source *widen_gguf(struct source_chain *, const struct source *gguf);
