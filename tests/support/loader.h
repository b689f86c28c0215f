/* Reads a quantization_config as transformers and vLLM do, with no code of quantd's. */
#pragma once

#include <stdbool.h>

/* Whether `ignore` has the module's exact name, or an expression that matches from its start. */
bool config_ignores(const char *quantization_config, const char *module);
