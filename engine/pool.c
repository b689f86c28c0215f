#include "engine/pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

/* One call of engine_run(), on the caller's stack. */
struct batch {
    const struct engine *engine;
    void (*work)(void *context, size_t tile);
    void *context;
    size_t tiles;
    atomic_size_t next_tile;
    size_t active_workers; /* workers inside it now */
    TAILQ_ENTRY(batch) link;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t batch_added, worker_left;
    TAILQ_HEAD(, batch) batches;
    bool closing;
    size_t workers;
    pthread_t threads[];
};

static void take_tiles(struct batch *batch)
{
    for (;;) {
        size_t tile = atomic_fetch_add(&batch->next_tile, 1);
        if (tile >= batch->tiles)
            return;
        if (!engine_stopped(batch->engine))
            batch->work(batch->context, tile);
    }
}

/* Among the batches that have tiles left; null if none has. */
static struct batch *batch_with_fewest_workers(struct pool *pool)
{
    struct batch *best = NULL;
    for (struct batch *batch = TAILQ_FIRST(&pool->batches); batch; batch = TAILQ_NEXT(batch, link))
        if (atomic_load(&batch->next_tile) < batch->tiles &&
            (!best || batch->active_workers < best->active_workers))
            best = batch;
    return best;
}

static void *worker(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct batch *batch = batch_with_fewest_workers(pool);
        if (!batch) {
            pthread_cond_wait(&pool->batch_added, &pool->lock);
            continue;
        }
        batch->active_workers++;
        pthread_mutex_unlock(&pool->lock);
        take_tiles(batch);
        pthread_mutex_lock(&pool->lock);
        if (--batch->active_workers == 0)
            pthread_cond_broadcast(&pool->worker_left);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

void engine_run(const struct engine *engine, size_t tiles, void (*work)(void *, size_t),
                void *context)
{
    struct batch batch = {.engine = engine, .work = work, .context = context, .tiles = tiles};
    struct pool *pool = engine->pool;
    if (!pool || tiles < 2) {
        take_tiles(&batch);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->batches, &batch, link);
    pthread_mutex_unlock(&pool->lock);
    for (size_t woken = 0; woken < min_size(tiles - 1, pool->workers); woken++)
        pthread_cond_signal(&pool->batch_added);

    take_tiles(&batch);

    pthread_mutex_lock(&pool->lock);
    TAILQ_REMOVE(&pool->batches, &batch, link);
    while (batch.active_workers)
        pthread_cond_wait(&pool->worker_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

struct pool *pool_create(size_t threads)
{
    struct pool *pool = malloc(sizeof *pool + threads * sizeof(pthread_t));
    if (!pool)
        return NULL;
    *pool = (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .batch_added = PTHREAD_COND_INITIALIZER,
                          .worker_left = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&pool->batches);
    for (; pool->workers + 1 < threads; pool->workers++) {
        if (pthread_create(&pool->threads[pool->workers], NULL, worker, pool)) {
            pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

size_t engine_threads(const struct engine *engine)
{
    return engine->pool ? engine->pool->workers + 1 : 1;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->batch_added);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->workers; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}
