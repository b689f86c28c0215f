/*
 * The thread that accepts connections, and deals them out to the event threads in turn. Left to
 * themselves those would race for each one, and the same would mostly win.
 */
#pragma once

#include <microhttpd.h>

#include "server/connections.h"

enum { MAX_EVENT_THREADS = 64 };

/* The owner sets the first four members, and zeroes the rest. */
struct acceptor {
    int listener;
    const struct connections *connections;
    struct MHD_Daemon *daemons[MAX_EVENT_THREADS]; /* each is one event thread */
    size_t daemon_count;

    size_t accepted;
    pthread_t thread;
    int stop_signal; /* an eventfd */
    bool is_running;
};

bool acceptor_start(struct acceptor *);
/* Takes the clients that still wait in the backlog first. It does nothing the second time. */
void acceptor_stop(struct acceptor *);
