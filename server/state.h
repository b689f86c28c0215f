/*
 * Everything that lives as long as the process. main() owns it, and every connection's thread
 * shares it: a member that changes while they run is atomic, has its own lock, or is used by the
 * main thread alone.
 */
#pragma once

#include <sys/stat.h>

#include "api/job.h"
#include "server/config.h"
#include "server/connections.h"
#include "server/metrics.h"

struct server {
    struct options options;
    struct log *log;
    struct budget budget;
    struct config config;
    struct pool *pool;

    struct route routes[MAX_ROUTES];
    struct connections connections;
    struct metrics metrics;
    struct MHD_Daemon *daemon;
    struct stat socket_file;            /* of a Unix socket, as it was made */
    struct MHD_Response *out_of_memory; /* made in advance, for when no other can be */
    atomic_bool serving, draining;
    atomic_uint_fast64_t next_request_id;
    size_t most_connections; /* that were open at once, since malloc last gave memory back */
};
