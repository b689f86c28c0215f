#include "server/body.h"

#include <stdlib.h>

#include "api/base/clock.h"

static void feed(struct request *request, struct bytes bytes)
{
    if (request->job && !job_feed(request->job, bytes))
        request_drop_job(request);
}

static void finish(struct request *request)
{
    if (request->job && !job_finish(request->job))
        request_drop_job(request);
}

/* Nothing reads the socket meanwhile, so the sweep watches it from `work_began` on. */
static void work_on_request(void *context)
{
    struct request *request = context;
    struct server *server = request->server;
    int64_t began = clock_now() - request->work_time;
    request->connection->work_began = began;
    if (request->taken.size)
        feed(request, (struct bytes){request->taken.data, request->taken.size});
    free(request->taken.data);
    request->taken = (struct backlog){0};
    if (request->is_body_whole)
        finish(request);
    request->connection->work_began = 0;
    /* Each step of inflating is short, but the socket may hold minutes of them, so they add up. */
    if (request->is_compressed)
        request->work_time = clock_now() - began;
    MHD_resume_connection(request->http);
    server->suspended--;
}

static bool hand_to_worker(struct request *request)
{
    struct server *server = request->server;
    server->suspended++;
    if (server->is_stopping) {
        server->suspended--;
        return false;
    }
    request->taken = request->waiting;
    request->waiting = (struct backlog){0};
    request->work = (struct work){work_on_request, .context = request};
    MHD_suspend_connection(request->http);
    workers_run(server->workers, &request->work);
    return true;
}

/* The library moves its own bytes as soon as we return. */
static bool keep_for_worker(struct request *request, struct bytes bytes)
{
    struct backlog *waiting = &request->waiting;
    char *data = realloc(waiting->data, waiting->size + bytes.size);
    if (!data)
        return false;
    memcpy(data + waiting->size, bytes.data, bytes.size);
    *waiting = (struct backlog){data, waiting->size + bytes.size};
    return true;
}

bool is_suspended(const struct request *request)
{
    return MHD_get_connection_info(request->http, MHD_CONNECTION_INFO_CONNECTION_SUSPENDED)
        ->suspended;
}

bool body_feed(struct request *request, struct bytes bytes)
{
    /* The library goes on with the chunks that it has read, though the first has suspended it. */
    if (is_suspended(request))
        return keep_for_worker(request, bytes);
    if (!request->job)
        return !has_discarded_too_much(request);
    if (!request->waiting.size && job_feeds_quickly(request->job)) {
        feed(request, bytes);
        return true;
    }
    return keep_for_worker(request, bytes) && hand_to_worker(request);
}

bool body_finish(struct request *request)
{
    if (request->is_body_whole) /* a worker has finished it */
        return true;
    if (request->job && (request->waiting.size || !job_finishes_quickly(request->job))) {
        request->is_body_whole = true;
        return hand_to_worker(request);
    }
    finish(request);
    return true;
}

void body_drop(struct request *request)
{
    free(request->waiting.data);
    request->waiting = (struct backlog){0};
}
