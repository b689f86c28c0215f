/* A source that reads a Hugging Face folder. */
#pragma once

#include "api/model/source.h"
#include "api/model/sources/weight_files.h"

/* It starts zeroed. */
struct folder {
    struct source source;
    const char *path;
    struct model_config config;
    struct weight_files weight_files;
    struct buffer index_metadata; /* as JSON; empty if there is none */
    struct buffer shard_files;
};

/* Reads the configuration and every shard's header, or says what is wrong with the folder. */
bool folder_open(struct folder *, struct account *, const char *path);
/* A shard's path within the folder. */
const char *folder_shard_name(const struct folder *, const struct shard *);
/* Whether a path within the folder is that of one of the source's shards. */
bool folder_has_shard(const struct folder *, const char *name);
/* Refuses a folder in which a shard has changed since its header was read. */
bool folder_check_unchanged(const struct folder *);
