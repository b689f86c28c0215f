/* The keys of GGUF for a tokenizer: its rules, its tokens, and which of those are special. */
#pragma once

#include "api/model/gguf/description.h"

bool describe_tokenizer(struct description *);
