/* Everything that lives as long as the process. */
#pragma once

#include "api/job.h"
#include "api/profile_files.h"
#include "server/connections.h"
#include "server/metrics.h"
#include "server/options.h"
#include "server/secrets.h"

struct server {
    struct options options;
    struct log *log;
    struct budget budget;
    struct profiles profiles;
    struct service service;
    struct tokens tokens;
    char *tls_cert, *tls_key;

    struct route routes[MAX_ROUTES];
    struct connections connections;
    struct metrics metrics;
    struct MHD_Daemon *daemon;
    struct MHD_Response *out_of_memory; /* made in advance, for when no other can be */
    atomic_bool serving, draining;
    atomic_uint_fast64_t next_request_id;
};
