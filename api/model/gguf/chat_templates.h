/* The keys of GGUF for a model's chat template, and for any further ones that have names. */
#pragma once

#include "api/model/gguf/description.h"

/* A failure stays in the description's error. */
void describe_chat_templates(struct description *, const cJSON *tokenizer_config);
