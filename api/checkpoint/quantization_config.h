/* What tells a loader how a model is quantized. */
#pragma once

#include "api/checkpoint/model.h"

/* Appends the JSON of config.json's `quantization_config`, for these shards of a planned model. */
bool write_quantization_config(const struct model *, const struct shard *, size_t count,
                               struct buffer *);
