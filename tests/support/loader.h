/* Reads a quantization_config as transformers and vLLM do, with no code of quantd's. */
#pragma once

#include <stdbool.h>

/* Whether `ignore` has the module's exact name, or an expression that matches from its start. */
bool config_ignores(const char *quantization_config, const char *module);
/* Whether the `targets` of a group name the module so. Any other gets the group for Linear. */
bool config_gives_group(const char *quantization_config, const char *module, const char *group);
