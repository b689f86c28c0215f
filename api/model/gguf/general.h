/* What kind of model a folder holds, and the keys of GGUF that start with `general`. */
#pragma once

#include "api/model/gguf/description.h"

/* Refuses a model that is no plain language model. Its class counts only if `checks_class`. */
bool describe_general(struct description *, bool checks_class);
