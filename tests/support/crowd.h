/* Keep-alive clients that post small tensors without pause, and check every reply. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "tests/support/client.h"

struct crowd {
    const struct daemon *target;
    const char *path, *authorization; /* null for IDENTITY, and for no such header */
    bool leaves_when_told;            /* a client ends at its first "Connection: close" */
    atomic_bool dismissed;
    atomic_size_t right, failed, told;
    pthread_t clients[8];
};

void crowd_start(struct crowd *);
/* Waits for this many more right replies. */
void crowd_await(struct crowd *, size_t more);
void crowd_join(struct crowd *);
