/* The header of a converted shard. */
#pragma once

#include "api/checkpoint/model.h"

/* For a planned model: fills the shard's `output`, and its tensors' `outputs`. */
bool shard_lay_out(struct model *, struct shard *);

/* The bytes of GLOBAL_SCALE or WEIGHT_SHAPE, which lie in the tensor. */
const void *fixed_output(const struct model_tensor *, size_t output);
/* The bytes of tensor data in a shard's file, and in its new one. */
size_t shard_bytes_in(const struct shard *);
size_t shard_bytes_out(const struct shard *);
