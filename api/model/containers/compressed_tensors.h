/* The compressed-tensors format: which tensors stand for a quantized matrix, and where they lie. */
#pragma once

#include "api/model/plan.h"

/* One tensor of a new shard. Its name is its step's, and then the suffix. */
struct output_tensor {
    const char *suffix; /* null if the step has no such output */
    enum dtype dtype;
    size_t rank, dims[2];
    size_t bytes;
};

/* A step that copies has only OUTPUT_CODES, of which only `suffix` and `bytes` are set. */
struct output_tensor describe_output(const struct step *, enum output);
/* Of all its outputs together. */
size_t step_bytes_out(const struct step *);

/* The header of a new shard. It starts zeroed. */
struct shard_layout {
    struct index index;
    struct steps steps;
    struct buffer offsets, entries, names, metadata, config;
};

bool lay_out_shard(const struct model_plan *, const struct shard *, struct shard_layout *);
/* Where an output of one of the shard's steps starts in its data; NO_INDEX if there is none. */
size_t output_offset(const struct shard_layout *, const struct step *, enum output);
void shard_layout_free(struct account *, struct shard_layout *);
