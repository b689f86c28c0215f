/* The new folder. It is written under a hidden name, so that it appears whole or not at all. */
#pragma once

#include "server/convert/source.h"

struct target_folder {
    struct file_path path, staging; /* the second is empty until it is made */
    pthread_mutex_t writing;
};

/* Refuses a path that exists. */
bool target_name(struct target_folder *, const char *path, struct error *);
bool target_begin(struct target_folder *, struct error *);

/* A new file within it, with any folders on its way; or -1. */
int target_create(const struct target_folder *, const char *name, struct error *);
/* Closes such a file, and returns `ok` unless its bytes then fail to reach the disk. */
bool target_close(const char *name, int file, bool ok, struct error *);
bool target_write(const struct target_folder *, const char *name, struct bytes, struct error *);
/* Says which file a failed write was to, and returns false. */
bool target_blame(const char *name, struct error *);

/* Gives the folder its name if `ok`, and else removes it. */
bool target_end(struct target_folder *, bool ok, struct error *);
