/* A Hugging Face folder as it is read: its configuration, its shards, and its other files. */
#pragma once

#include <limits.h>

#include "api/base/json_tree.h"
#include "api/checkpoint/model.h"

#define CONFIG_FILE "config.json"
#define INDEX_FILE "model.safetensors.index.json"
#define REPORT_FILE "quantd_report.json"

struct shard_file {
    const char *name;
    size_t data_start; /* where its tensors begin */
};

/* The owner sets the first two members, and zeroes the rest. */
struct source_folder {
    struct account *account;
    const char *path;

    struct bytes config;
    const cJSON *index;        /* null for a model of one file with no index */
    struct shard_file *shards; /* by name */
    size_t shard_count;
    struct buffer others; /* the paths within it of the files to copy, each with a NUL after it */
    size_t skipped;       /* files of weights in other formats */

    struct buffer config_storage, index_storage, shard_storage, lone_name;
};

/* Finds all that, or says what is wrong with the folder. It opens no shard. */
bool source_survey(struct source_folder *);
/* Adds each shard's header to a model that has room for them, and checks the file against it. */
bool source_read_headers(struct source_folder *, struct model *);
/* For a planned model: refuses an index that lists a tensor which no shard has. */
bool source_check_index(const struct source_folder *, const struct model *);

/* One that is too long is empty, and so names no file. */
struct file_path {
    char text[PATH_MAX];
};
struct file_path path_in(const char *folder, const char *name);
