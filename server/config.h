/*
 * What the server reads from files: profiles, tokens and the TLS certificate. A reload makes a new
 * set, and whoever holds the old one keeps it until done. One thread loads; any may hold.
 */
#pragma once

#include "api/profile_files.h"
#include "server/metrics.h"
#include "server/options.h"
#include "server/secrets.h"
#include "server/tls.h"

struct config {
    atomic_size_t holders;
    struct profiles profiles;
    struct profile_metrics **profile_metrics; /* for each of those */
    struct tokens tokens;
    char *tls_cert, *tls_key;
    struct certificate *certificate; /* null without TLS */
};

struct configs {
    pthread_mutex_t lock;
    struct config *current;
};

/* Makes the files' contents current, all or nothing. */
bool configs_load(struct configs *, const struct options *, struct metrics *, struct error *);
struct config *config_hold(struct configs *);
/* Takes null too. */
void config_release(struct config *);
