/* The compressed-tensors format: which tensors stand for a quantized matrix, and where they lie. */
#pragma once

#include "api/model/container.h"

/* One tensor of a new shard, named as its step's tensor with the suffix added. */
struct output_tensor {
    const char *suffix; /* null if the step has no such output */
    enum dtype dtype;
    size_t rank, dims[2];
    size_t bytes;
};

/* A step that copies has only OUTPUT_CODES, of which only `suffix` and `bytes` are set. */
struct output_tensor describe_output(const struct step *, enum output);
bool lay_out_shard(const struct model_plan *, struct file_layout *);
