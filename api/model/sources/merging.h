/* The recipe that merges an adapter into one weight, which is the recipe's input. */
#pragma once

#include "api/model/sources/derived.h"

/* Tensors of the adapter's source. Any may be null, but the two factors go together. */
struct merge {
    const struct source *adapter;
    const struct source_tensor *replacement; /* of the weight */
    const struct source_tensor *a, *b; /* B times A is added, or for an embedding its transpose */
    bool is_embedding;
    float scale;
};

/* Computes in float32, and rounds once to the new tensor's type. */
struct recipe merged_weight(const struct merge *);
