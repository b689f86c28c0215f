/* The new folder or file. It is written in a hidden folder, so it appears whole or not at all. */
#pragma once

#include "api/base/file.h"

#define REPORT_FILE "quantd_report.json"

struct target_folder {
    /* The path names a file, or gives the stem of `parts` files. The report goes beside them. */
    bool is_one_file;
    size_t parts;
    struct file_path path, parent;
    struct file_path staging; /* empty until it is made */
    int staging_lock;         /* tells other runs that the folder is no leftover */
};

void target_name(struct target_folder *, const char *path);
/* Where the folder, the file or one of its parts ends up. */
struct file_path target_path(const struct target_folder *, size_t part);
/* Refuses a path that exists. */
bool target_check_is_new(const struct target_folder *, struct error *);
/* Makes the hidden folder, and removes those that killed runs have left beside it. */
bool target_begin(struct target_folder *, struct error *);
/* Gives the folder its name if `ok`, and else removes it. */
bool target_end(struct target_folder *, bool ok, struct error *);

/* Where the report ends up. */
struct file_path target_report_path(const struct target_folder *);

/* A file of the new folder. An error's message names it. */
struct target_file {
    const struct target_folder *target;
    const char *name; /* null for the one file, or for a part */
    size_t part;
    int descriptor;
    size_t size; /* of what has been appended */
};

/* Makes any folders on its way too. If it succeeds, target_file_close() must follow. */
bool target_file_create(struct target_file *, const struct target_folder *, const char *name,
                        size_t part, struct error *);
bool target_file_write(const struct target_file *, size_t offset, struct bytes, struct error *);
bool target_file_append(struct target_file *, struct bytes, struct error *);
/* What has not been written reads as zeros. */
bool target_file_set_size(const struct target_file *, size_t size, struct error *);
/* Returns `ok`, unless the file's bytes then fail to reach the disk. */
bool target_file_close(const struct target_file *, bool ok, struct error *);
