/* What the name of a tensor says about its layer. */
#pragma once

#include "api/base/text.h"

#define WEIGHT_SUFFIX ".weight"

/* These take a name that ends in WEIGHT_SUFFIX. */
struct bytes module_of(const char *weight_name);
/* The module's parent, with its dot. */
struct bytes parent_of(const char *weight_name);
bool is_linear_layer(const char *weight_name);
bool is_t5_layer(const char *weight_name);

enum { MAX_FUSED = 3 };
/* The endings of the names that vLLM fuses with this one, its own too, up to a null; or null. */
const char *const *fused_with(const char *weight_name);

/* Whether only a quantized checkpoint has a tensor of such a name. */
bool marks_quantized(const char *name);
/* An output head that a model with this tensor may have tied, and so not stored; or null. */
const char *head_implied_by(const char *name);
