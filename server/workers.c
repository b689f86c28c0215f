#include "server/workers.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { IDLE_SECONDS = 2, STACK_BYTES = 512 << 10 };

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t work_added, worker_ended;
    STAILQ_HEAD(, work) queue;
    size_t queued, threads, idle;
    bool is_closing;
    /* Each worker that ends joins the one that ended before it. */
    pthread_t last_ended;
    bool has_one_to_join;
};

/* Null if this thread should end. One always stays, in case no other can start. */
static struct work *wait_for_work(struct workers *workers)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += IDLE_SECONDS;
    while (!workers->queued) {
        if (workers->is_closing)
            return NULL;
        workers->idle++;
        int has_timed_out =
            workers->threads == 1
                ? pthread_cond_wait(&workers->work_added, &workers->lock)
                : pthread_cond_timedwait(&workers->work_added, &workers->lock, &deadline);
        workers->idle--;
        if (has_timed_out && !workers->queued && workers->threads > 1)
            return NULL;
    }
    struct work *work = STAILQ_FIRST(&workers->queue);
    STAILQ_REMOVE_HEAD(&workers->queue, link);
    workers->queued--;
    return work;
}

static void *serve(void *argument)
{
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    for (struct work *work = wait_for_work(workers); work; work = wait_for_work(workers)) {
        pthread_mutex_unlock(&workers->lock);
        work->run(work->context);
        pthread_mutex_lock(&workers->lock);
    }
    if (workers->has_one_to_join)
        pthread_join(workers->last_ended, NULL);
    workers->last_ended = pthread_self();
    workers->has_one_to_join = true;
    workers->threads--;
    pthread_cond_signal(&workers->worker_ended);
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

/* With the lock held. */
static void add_thread(struct workers *workers)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    workers->threads += !pthread_create(&thread, &attributes, serve, workers);
    pthread_attr_destroy(&attributes);
}

struct workers *workers_create(void)
{
    struct workers *workers = malloc(sizeof *workers);
    if (!workers)
        return NULL;
    *workers =
        (struct workers){PTHREAD_MUTEX_INITIALIZER, .worker_ended = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&workers->queue);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&workers->work_added, &monotonic);
    pthread_mutex_lock(&workers->lock);
    add_thread(workers);
    bool has_started = workers->threads;
    pthread_mutex_unlock(&workers->lock);
    if (has_started)
        return workers;
    free(workers);
    return NULL;
}

void workers_run(struct workers *workers, struct work *work)
{
    pthread_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->queue, work, link);
    if (++workers->queued > workers->idle)
        add_thread(workers);
    pthread_cond_signal(&workers->work_added);
    pthread_mutex_unlock(&workers->lock);
}

void workers_destroy(struct workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->is_closing = true;
    pthread_cond_broadcast(&workers->work_added);
    while (workers->threads)
        pthread_cond_wait(&workers->worker_ended, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    pthread_join(workers->last_ended, NULL);
    free(workers);
}
