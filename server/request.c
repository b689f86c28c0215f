#include "server/request.h"

#include <stdlib.h>

#include "api/base/clock.h"
#include "server/head.h"
#include "server/listener.h"
#include "server/respond.h"
#include "server/routes.h"

/* Without a token, a refused body is read this far past --max-body, so its client sees why. */
enum { DISCARD_BYTES = 16 << 20 };

/* A connection has one request at a time, so the two share an allocation. */
struct client {
    struct connection connection;
    struct request request;
    struct address_text address;
    struct certificate *certificate;                   /* that its TLS session uses, or null */
    _Alignas(max_align_t) char preallocated[12 << 10]; /* enough for a request of one vector */
};

/* Whether this thread's connection is between request_begin() and request_end(). */
static _Thread_local bool has_open_request;

void request_on_connection(void *context, struct MHD_Connection *http, void **socket_context,
                           enum MHD_ConnectionNotificationCode event)
{
    struct server *server = context;
    struct client *client = *socket_context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int socket = MHD_get_connection_info(http, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        client = malloc(sizeof *client);
        *socket_context = client;
        if (!client) {
            shutdown(socket, SHUT_RDWR); /* the sweep would never time out an unlisted connection */
            return;
        }
        client->address = address_text(
            MHD_get_connection_info(http, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
        client->certificate =
            server->options.tls_cert ? tls_secure(&server->config.tls, http) : NULL;
        connections_add(&server->connections, &client->connection, socket,
                        server->options.tls_cert);
    } else if (client) {
        connections_remove(&server->connections, &client->connection);
        certificate_release(client->certificate);
        free(client);
    }
}

void *request_begin(void *context, const char *uri, struct MHD_Connection *http)
{
    struct server *server = context;
    struct client *client =
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!client)
        return NULL;
    struct request *request = &client->request;
    *request = (struct request){.server = server,
                                .connection = &client->connection,
                                .http = http,
                                .began = clock_now(),
                                .client_address = client->address.text,
                                .profile_hold = {.profiles = &server->config.profiles},
                                .account = {.budget = &server->budget,
                                            .error = &request->error,
                                            .preallocated = client->preallocated,
                                            .preallocated_bytes = sizeof client->preallocated}};
    has_open_request = true;
    connection_begin_request(request->connection, request->began);
    /*
     * The library is about to split the query, in its own buffer, at 64 bytes of the connection's
     * memory for each argument: a legal line of repeated keys would not fit. It has no option
     * to skip that, so we hide the query behind a NUL until the head is whole.
     */
    char *mark = uri ? strchr(uri, '?') : NULL;
    if (mark) {
        request->query = mark + 1;
        request->query_first_char = mark[1];
        mark[1] = '\0';
    }
    return request;
}

static bool is_far_too_long(const struct request *request, size_t body_bytes)
{
    return body_bytes > request->server->options.max_body + DISCARD_BYTES;
}

static bool has_discarded_too_much(const struct request *request)
{
    return !request->is_authorised && is_far_too_long(request, request->received);
}

static bool is_usable_id(struct bytes id)
{
    if (!id.size || id.size > MAX_REQUEST_ID)
        return false;
    for (size_t i = 0; i < id.size; i++)
        if (id.data[i] <= ' ' || id.data[i] > '~')
            return false;
    return true;
}

/* Takes the client's X-Request-Id if it is usable, and else makes one. */
static void choose_id(struct request *request, struct bytes offered)
{
    if (is_usable_id(offered)) {
        memcpy(request->id, offered.data, offered.size);
        return;
    }
    uint64_t number = request->server->next_request_id++;
    for (size_t digit = 16; digit--; number >>= 4)
        request->id[digit] = "0123456789abcdef"[number & 15];
}

static bool admit(struct request *request)
{
    if (request->route->at_any_load)
        return true;
    request->admitted = connection_admit(&request->server->connections, request->connection);
    if (!request->admitted)
        return fail(&request->error, OVERLOADED,
                    "all %zu connections are busy (--max-connections); try again shortly",
                    request->server->connections.limit);
    return true;
}

/* Notes the token that the request has, and returns whether that opens its route. */
static bool authorise(struct request *request, struct bytes authorization)
{
    const struct options *options = &request->server->options;
    struct config *config = &request->server->config;
    if (options->token_file)
        request->caller = tokens_find(&config->tokens, authorization);
    request->is_authorised = request->caller.line || !options->token_file;
    if (request->caller.line || request->route->is_open)
        return true;
    if (!request->route->takes_metrics_token || !options->metrics_token_file)
        return request->is_authorised;
    request->caller = tokens_find(&config->metrics_tokens, authorization);
    request->has_metrics_token = request->caller.line;
    return request->has_metrics_token;
}

static bool check_route(struct request *request, const struct head *head, const char *path)
{
    const struct route *route = request->route;
    if (!authorise(request, head->values[AUTHORIZATION]))
        return fail(&request->error, UNAUTHORIZED,
                    "send a valid token as Authorization: Bearer TOKEN");
    if (!route->operation && !route->print)
        return fail(&request->error, NOT_FOUND, "there is no route %s; /openapi.json lists them",
                    quoted(bytes_of(path)).text);
    bool allowed = route->operation
                       ? !strcmp(request->method, "POST")
                       : !strcmp(request->method, "GET") || !strcmp(request->method, "HEAD");
    if (!allowed)
        return fail(&request->error, METHOD_NOT_ALLOWED, "%s does not take %s; use %s", route->path,
                    quoted(bytes_of(request->method)).text, route->operation ? "POST" : "GET");
    return true;
}

static void open_job(struct request *request, const struct head *head)
{
    const struct server *server = request->server;
    struct service service = {server->options.isa->kernels, server->pool, server->options.max_body};
    if (request->query)
        request->query[0] = request->query_first_char;
    struct request_head job_head = {
        .operation = request->route->operation,
        .query = bytes_of(request->query),
        .content_type = head->values[CONTENT_TYPE],
        .content_encoding = head->values[CONTENT_ENCODING],
        .accept = head->values[ACCEPT],
        .length = head->length,
        .expects_continue = head->values[EXPECT].size,
        .stop = &request->connection->is_cut,
        .profile_hold = &request->profile_hold,
    };
    if (head->length > service.max_body && !request->is_compressed) {
        refuse_large_body(&request->error, job_head.operation, service.max_body);
        return;
    }
    request->job = job_open(&service, &request->account, &request->job_storage, &job_head);
    if (!request->job)
        request_drop_job(request);
}

/* A client that thinks it is talking to a proxy sends a whole URL in place of the path. */
static const char *without_origin(const char *target)
{
    struct bytes rest = bytes_of(target);
    if (!bytes_drop_prefix(&rest, "http://") && !bytes_drop_prefix(&rest, "https://"))
        return target;
    const char *path = strchr(rest.data, '/');
    return path ? path : target;
}

static enum MHD_Result on_head(struct request *request, const char *target, const char *method)
{
    struct head head;
    const char *path = without_origin(target);
    struct writer writer = WRITER_ON(request->method);
    write_text(&writer, method);
    bool is_framed = head_read(&head, request->http, &request->error);
    choose_id(request, head.values[REQUEST_ID]);
    request->origin = head.origin;
    request->phase = RECEIVING;
    request->route = routes_find(request->server->routes, path, &request->name);
    request->is_compressed = head.values[CONTENT_ENCODING].size;
    if (!is_framed) {
        request->closes = true; /* where the next request would start is unknown */
    } else if (check_route(request, &head, path)) {
        /* Admitted last, so that clients without a token cannot take the places. */
        request->closes = !admit(request);
    }
    if (!request->error.code && request->route->operation)
        open_job(request, &head);
    request->was_refused_at_head = request->error.code;

    /*
     * libmicrohttpd takes a reply either now, and then closes the connection, or after the whole
     * body. So a refused body is read and dropped, unless it is huge or has not been sent yet.
     */
    bool body_is_unwanted = head.values[EXPECT].size || is_far_too_long(request, head.length);
    request->body_is_unread = request->error.code && body_is_unwanted && !request->closes;
    request->closes |= request->body_is_unread;
    return request->closes ? respond(request) : MHD_YES;
}

/* While a request computes, the sweep watches its socket for it. */
static void begin_work(struct request *request)
{
    atomic_store_explicit(&request->connection->work_began, clock_now() - request->work_time,
                          memory_order_relaxed);
}

static void end_work(struct request *request)
{
    int64_t began = atomic_exchange(&request->connection->work_began, 0);
    /* Each step of inflating is short, but the socket may hold minutes of them, so they add up. */
    if (request->is_compressed)
        request->work_time = clock_now() - began;
}

static enum MHD_Result on_body(struct request *request, struct bytes bytes)
{
    request->received += bytes.size;
    begin_work(request);
    if (request->job && !job_feed(request->job, bytes))
        request_drop_job(request);
    end_work(request);
    return request->job || !has_discarded_too_much(request) ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_body_end(struct request *request)
{
    begin_work(request);
    if (request->job && !job_finish(request->job))
        request_drop_job(request);
    end_work(request);
    return respond(request);
}

enum MHD_Result request_handle(void *context, struct MHD_Connection *http, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **request_context)
{
    (void)context, (void)http, (void)version;
    struct request *request = *request_context;
    if (!request || request->connection->is_cut)
        return MHD_NO;
    if (request->phase == AWAITING_HEAD)
        return on_head(request, path, method);
    struct bytes bytes = {upload, *upload_size};
    *upload_size = 0;
    if (request->phase == ANSWERED)
        return MHD_YES;
    return bytes.size ? on_body(request, bytes) : on_body_end(request);
}

static const char *ending_of(const struct request *request, enum MHD_RequestTerminationCode code)
{
    static const char *const cuts[] = {[CUT_FOR_ROOM] = "evicted",
                                       [CUT_AT_DEADLINE] = "deadline",
                                       [CUT_ABANDONED] = "client_left",
                                       [CUT_AT_EXIT] = "shutdown"};
    const char *cut = cuts[atomic_load(&request->connection->state)];
    if (code == MHD_REQUEST_TERMINATED_COMPLETED_OK && request->phase == ANSWERED)
        return "sent";
    if (cut)
        return cut;
    if (has_discarded_too_much(request))
        return "body_too_long";
    /* The library answers bad HTTP itself, and its code does not tell that from a reset. */
    bool left = request->phase == ANSWERED || connection_peer_left(request->connection);
    return left ? "client_left" : "bad_http";
}

/* A message may quote the body, which can hold a key or a person's name, so the log omits that. */
static void log_error(struct log_line *line, const struct request *request)
{
    const char *message = request->error.message;
    struct bytes shown =
        request->was_refused_at_head ? bytes_of(message) : before_quotations(message);
    char text[sizeof request->error.message + 4];
    struct writer writer = WRITER_ON(text);
    write_bytes(&writer, shown);
    write_text(&writer, message[shown.size] ? "..." : "");
    log_text(line, "error", text);
}

static void log_request(const struct request *request, const char *ending, int64_t duration,
                        size_t values)
{
    struct log_line line;
    log_begin(&line, LOG_REQUEST, "request");
    log_text(&line, "id", request->id);
    log_text(&line, "client", request->client_address);
    const char *const optional[][2] = {{"forwarded_for", request->origin.forwarded_for},
                                       {"trace_id", request->origin.trace_id},
                                       {"span_id", request->origin.span_id},
                                       {"token_name", request->caller.name}};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (optional[i][1][0])
            log_text(&line, optional[i][0], optional[i][1]);
    if (request->caller.line)
        log_integer(&line, request->has_metrics_token ? "metrics_token_line" : "token_line",
                    (int64_t)request->caller.line);
    log_text(&line, "method", request->method);
    log_text(&line, "route", request->route->path);
    const struct profile *profile = request->profile_hold.profile;
    if (profile) {
        log_text(&line, "profile", profile->name.data);
        log_text(&line, "profile_digest", profile->digest);
    }
    log_integer(&line, "status", request->status);
    log_text(&line, "end", ending);
    log_integer(&line, "bytes_in", (int64_t)request->received);
    log_integer(&line, "values", (int64_t)values);
    log_integer(&line, "microseconds", duration / 1000);
    if (request->error.code) {
        log_text(&line, "code", error_kinds[request->error.code].name);
        log_error(&line, request);
    }
    log_end(request->server->log, &line);
}

void request_end(void *context, struct MHD_Connection *http, void **request_context,
                 enum MHD_RequestTerminationCode code)
{
    (void)http;
    struct server *server = context;
    struct request *request = *request_context;
    if (!request)
        return;
    *request_context = NULL;
    has_open_request = false;
    const char *ending = ending_of(request, code);
    if (strcmp(ending, "sent") != 0)
        request->status = STATUS_UNFINISHED;
    if (!request->route)
        request->route = routes_find(server->routes, "", &request->name);
    size_t values = request->job && request->status == MHD_HTTP_OK ? job_values(request->job) : 0;
    struct profile *profile = request->profile_hold.profile;
    if (values && profile)
        profiles_count_use(&server->config.profiles, profile, job_profile_use(request->job));
    request_drop_job(request);

    int64_t now = clock_now();
    connection_end_request(&server->connections, request->connection, request->admitted, now);
    metrics_count(&server->metrics.routes[request->route - server->routes], request->status,
                  now - request->began, values);
    if (log_wants(server->log, LOG_REQUEST))
        log_request(request, ending, now - request->began, values);
    profile_release(profile);
    if (request->body_is_unread && request->is_authorised && request->status != STATUS_UNFINISHED)
        connection_linger(request->connection, request->began);
}

void request_note_long_line(struct server *server)
{
    if (has_open_request)
        return;
    struct request request = {server, .client_address = "", .status = STATUS_UNFINISHED};
    request.route = routes_find(server->routes, "", &request.name);
    metrics_count(&server->metrics.routes[request.route - server->routes], request.status, 0, 0);
    if (log_wants(server->log, LOG_REQUEST))
        log_request(&request, "head_too_long", 0, 0);
}
