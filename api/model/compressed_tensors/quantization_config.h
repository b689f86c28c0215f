/* What tells a loader how a model is quantized. */
#pragma once

#include "api/base/document.h"
#include "api/model/plan.h"

/* Appends the JSON of config.json's `quantization_config`, as these steps of a plan need it. */
void write_quantization_config(const struct model_plan *, struct steps, struct document *);
