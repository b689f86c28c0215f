/* Small checkpoints, and reading those that come back. */
#pragma once

#include "api/formats/safetensors_header.h"
#include "tests/support/blob.h"

/*
 * A shard from words like `a.q_proj.weight:BF16:4x128`. Floats are seeded by their name, normal,
 * and about 0.02 in size; other types are zeros.
 */
struct blob shard_file(const char *tensors);

/* A shard of this many matrices of 1 x 128, named model.layers.N.MODULE.weight. */
struct blob shard_of_many(size_t count, const char *module);

/* A safetensors file whose header has been read. It must stay where it is. */
struct opened_shard {
    struct budget budget;
    struct error error;
    struct account account;
    struct safetensors_header header;
    struct bytes data;
};
void shard_open(struct opened_shard *, struct blob file);
void shard_close(struct opened_shard *);
#define SCOPED_SHARD __attribute__((cleanup(shard_close))) struct opened_shard

/* These return null, or no bytes, if there is none of that name. */
const struct entry *shard_entry(const struct opened_shard *, const char *name);
struct bytes shard_tensor(const struct opened_shard *, const char *name);
const char *shard_metadata(const struct opened_shard *, const char *key);
