/*
 * Notices that a file has changed, by polling. Polling follows the links that Kubernetes swaps, and
 * works on every file system, which inotify does not.
 */
#pragma once

#include "api/base/buffer.h"

/* At the start and on SIGHUP a file is read at once. A poll waits until it stops changing. */
enum occasion { AT_START, ON_SIGNAL, ON_POLL };

enum { MAX_WATCHED_FILES = 2 }; /* a certificate and its key change together */

/* It starts zeroed. A stamp is a number that changes whenever the files do. */
struct file_watch {
    uint64_t seen_stamp, read_stamp;
    int64_t seen_since, read_at;
    bool is_failing;  /* the owner sets this to have unusable files tried again */
    bool is_retrying; /* the files have not changed since they last failed */
};

/* Whether it is time to read the files. `paths` is a list that null ends. */
bool file_watch_is_due(struct file_watch *, const char *const *paths, enum occasion);
/* Whether the files changed while being read, in which case the reading must be dropped. */
bool file_watch_changed_during_read(const struct file_watch *, const char *const *paths,
                                    enum occasion);
