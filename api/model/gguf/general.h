/* What kind of model a folder holds, and the keys of GGUF that start with `general`. */
#pragma once

#include "api/model/gguf/description.h"

/* The model's class counts only if `checks_class`. */
bool check_is_language_model(struct description *, bool checks_class);
/* Call it after describe_tokenizer(), as llama.cpp tokenizes by the model's name too. */
bool describe_general(struct description *);
/* Whether llama.cpp has the special tokens of a model of this name take the spaces after them. */
bool is_named_phi3(struct bytes name);
