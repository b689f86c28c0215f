/* The keys of GGUF that config.json and generation_config.json give. */
#pragma once

#include "api/model/as_gguf/description.h"

/* Also sets the description's sizes. */
bool describe_settings(struct description *);
/* Only Llama 3 divides each rotary frequency by a factor. GGUF has those as a tensor. */
bool has_rope_factors(const struct description *);
void compute_rope_factors(const struct description *, float *factors);
