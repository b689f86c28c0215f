/* A source that reads a Hugging Face folder. */
#pragma once

#include "api/model/sources/shard_files.h"
#include "api/model/sources/weight_files.h"

/* It starts zeroed. */
struct folder {
    struct shard_files files;
    const char *path;
    struct model_config config;
    struct weight_files weight_files;
    struct buffer index_metadata; /* as JSON; empty if there is none */
};

/* Reads the configuration and every shard's header, or says what is wrong with the folder. */
bool folder_open(struct folder *, struct account *, const char *path);
/* Whether a path within the folder is that of one of the source's shards. */
bool folder_has_shard(const struct folder *, const char *name);
