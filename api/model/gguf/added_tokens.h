/* The tokens that a folder's files add to the vocabulary, and those that they call special. */
#pragma once

#include "api/model/gguf/vocabulary.h"

/* A file names a token by its text, or by an object that has it as `content`. */
struct bytes named_token(const cJSON *);

/* For tokenizer_config.json and its like. */
member_filter keep_tokenizer_settings;

/* Completes and indexes the vocabulary as transformers does, from tokenizer_config.json. */
bool add_tokens(struct vocabulary *, struct description *, const cJSON *config);
