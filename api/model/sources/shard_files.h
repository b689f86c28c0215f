/* A source whose shards are files. A folder and a GGUF model are made of one. */
#pragma once

#include "api/base/file.h"
#include "api/formats/gguf/header.h"
#include "api/formats/safetensors_header.h"
#include "api/model/source.h"
#include "api/model/sources/old_importance.h"

/* It starts zeroed. */
struct shard_files {
    struct source source;
    const char *folder; /* null if the shards' names are whole paths */
    struct buffer files;
};

bool shard_files_open(struct shard_files *, struct account *, const char *folder,
                      size_t most_shards);

/* Enough to tell that a file is still the one whose header was read. */
struct file_identity {
    size_t inode, size;
    struct timespec changed; /* unlike the time of modification, no program can set it back */
};

/* The header of a file of any kind. It starts zeroed, and must stay where it is. */
struct shard_header {
    struct index index;
    size_t data_start;
    struct file_identity identity;
    struct safetensors_header safetensors;
    struct gguf_header gguf;
    struct old_importance old_importance;
};

enum shard_kind { SAFETENSORS_SHARD, GGUF_SHARD, OLD_IMPORTANCE, OTHER_FILE };

/* Refuses a file whose size is not what its header says. An error names the file. */
bool shard_header_read(struct shard_header *, struct account *, const char *path, enum shard_kind);
/* The name must outlive the source. */
bool shard_files_add(struct shard_files *, const char *name, const struct shard_header *);
const char *shard_file_name(const struct shard_files *, const struct shard *);
/* Refuses a source in which a shard has changed since its header was read. */
bool shard_files_check_unchanged(const struct shard_files *);
