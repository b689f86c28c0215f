/* A source that reads a GGUF file with any further parts, or one safetensors file. */
#pragma once

#include "api/model/sources/shard_files.h"

#define PART_ENDING "-%05zu-of-%05zu.gguf" /* of a split model's files */

/* It starts zeroed. */
struct model_file {
    struct shard_files files;
    struct buffer gguf_keys; /* of the first part */
    struct buffer part_paths;
};

/* Judges by the first bytes. An unreadable file counts as safetensors, whose reader says why. */
enum shard_kind kind_of_model_file(const char *path);
/* The path must outlive the source. */
bool model_file_open(struct model_file *, struct account *, const char *path, enum shard_kind);
