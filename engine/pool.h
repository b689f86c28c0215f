/* Worker threads that any number of callers share at once. */
#pragma once

#include <stdatomic.h>

#include "engine/kernels/kernels.h"

struct pool;

/* The caller counts as a thread, so the pool starts one fewer. Null if a thread cannot start. */
struct pool *pool_create(size_t threads);
/* No call may be running on the pool. */
void pool_destroy(struct pool *);

/* What one caller computes with. */
struct engine {
    const struct kernels *kernels;
    struct pool *pool;       /* may be null */
    const atomic_bool *stop; /* may be null; once it is set, work ends early with no valid result */
};

/* The most that work for one caller at a time, the caller among them. */
size_t engine_threads(const struct engine *);

/* A loop that does not run on tiles asks whether to stop after this many values. */
enum { STOP_INTERVAL = 1 << 18 };

static inline bool engine_stopped(const struct engine *engine)
{
    return engine->stop && atomic_load_explicit(engine->stop, memory_order_relaxed);
}

/*
 * Calls work() for each tile, in any order, and returns when all are done. The caller takes tiles
 * itself and idle workers join in, so no caller waits for another's work.
 */
void engine_run(const struct engine *, size_t tiles, void (*work)(void *context, size_t tile),
                void *context);
