/*
 * Threads for work that may take long, and so must not run on an event thread. There is one for
 * each piece of work, so that none waits for another's. Those that stay idle end.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

/* The caller owns it, and may reuse or free it as soon as run() has been called. */
struct work {
    void (*run)(void *context);
    void *context;
    STAILQ_ENTRY(work) link;
};

struct workers;

/* Null if not even one thread can start. */
struct workers *workers_create(void);
/* Any thread may call this. If the system has no room for another thread, the work waits its turn.
 */
void workers_run(struct workers *, struct work *);
/* Waits for all work to end. */
void workers_destroy(struct workers *);
