/* Keeps a set of profiles in step with a folder of NAME.json files. Each file stands alone. */
#pragma once

#include "api/params/profiles.h"
#include "server/reload_round.h"

/* The owner sets the first two members, and zeroes the rest. One thread at a time may use it. */
struct profile_folder {
    const char *path;
    struct profiles *profiles;

    struct file_watch listing;  /* only says whether the folder itself can be read */
    struct profile_file *files; /* those seen lately, by name */
    size_t file_count;
};

void profile_folder_reload(struct profile_folder *, struct reload_round *);
/* Whether the folder, or any file in it, cannot be used. */
bool profile_folder_is_failing(const struct profile_folder *);
void profile_folder_free(struct profile_folder *);
