/* Which files of a Hugging Face folder hold the weights that its loaders read. */
#pragma once

#include "api/model/sources/model_config.h"

#define SHARD_SUFFIX ".safetensors"

/* It starts zeroed. Names are paths within the folder. */
struct weight_files {
    const char *index;   /* null for a model of one file with no index */
    const char **shards; /* by name */
    size_t shard_count;
    const char *new_name; /* if not null, loaders look for the model's one file by this name */
    /* Other safetensors files at the top, but for Mistral's own. Each has a NUL after it. */
    struct buffer strays;

    struct buffer names, list;
};

/* Refuses a folder whose loaders would not all read the same weights. It opens no shard. */
bool weight_files_find(struct weight_files *, struct account *, const char *folder,
                       const struct model_config *);
bool is_listed_shard(const struct weight_files *, const char *name);
