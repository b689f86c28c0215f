/*
 * What the server reads from files: profiles, tokens and the TLS certificate. A thread of its own
 * takes up their changes. A bad file does not keep the others from being reloaded.
 */
#pragma once

#include <semaphore.h>

#include "server/metrics.h"
#include "server/options.h"
#include "server/profile_folder.h"
#include "server/tls.h"
#include "server/tokens.h"

struct config {
    struct profiles profiles;
    struct tokens tokens, metrics_tokens;
    struct tls tls;

    /* For the thread that reloads. */
    const struct options *options;
    struct log *log;
    struct reload_metrics *metrics;
    struct profile_folder folder;
    struct file_watch watches[FILE_KINDS];
    pthread_t thread;
    bool has_thread;
    sem_t wake;
    atomic_bool is_closing;
};

/* Reads every file, and fails if any is bad. Either way config_close() follows. */
bool config_open(struct config *, const struct options *, struct log *, struct reload_metrics *,
                 struct error *);
/* From now on, files that change are read again. */
bool config_start_watching(struct config *, struct error *);
/* Has every file read again as it stands, as SIGHUP asks. It does not wait for that. */
void config_reload(struct config *);
/* How much of --max-memory the profiles take from requests. */
size_t config_profile_bytes(const struct config *);
void config_close(struct config *);
