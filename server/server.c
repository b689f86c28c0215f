#include "server/server.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "api/base/clock.h"
#include "server/listener.h"
#include "server/request.h"
#include "server/respond.h"
#include "server/routes.h"

enum {
    /* libmicrohttpd zeroes this after every request, so more would slow the small ones down. */
    CONNECTION_BYTES = 64 << 10,
    TLS_CONNECTION_BYTES = 40 << 10, /* leaves room for TLS's own buffers */
    STACK_BYTES = 512 << 10,
    CLOSED_CONNECTIONS_TO_TRIM = 64,
};
#define SPARE_MEMORY_LIFE (10 * SECOND)

__attribute__((format(printf, 2, 0))) static void log_library(void *context, const char *format,
                                                              va_list arguments)
{
    struct server *server = context;
    char message[256];
    vsnprintf(message, sizeof message, format, arguments);
    if (strstr(message, "response code is 414")) /* the library tells of that in no other way */
        request_note_long_line(server);
    /* Before the daemon runs, a message says why it cannot start. Later ones are about clients. */
    log_message(server->log, server->serving ? LOG_DEBUG : LOG_WARN, "libmicrohttpd", "%.*s",
                (int)strcspn(message, "\n"), message);
}

/* A path with %00 stays as it is: decoded, it would end there and so name another route. */
static size_t decode_path(void *context, struct MHD_Connection *http, char *path)
{
    (void)context, (void)http;
    return strstr(path, "%00") ? strlen(path) : MHD_http_unescape(path);
}

static bool start_daemon(struct server *server, int listener, struct error *error)
{
    const struct connections *connections = &server->connections;
    const struct certificate *certificate = server->config.tls.current;
    bool has_tls = certificate;
    static char tls_1_2_or_later[] = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, has_tls ? certificate->chain : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, has_tls ? certificate->key : NULL},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, tls_1_2_or_later},
        {MHD_OPTION_END, 0, NULL}};
    /* A thread each: epoll mode misses clients that vanish, and there long work stalls others. */
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     MHD_USE_ERROR_LOG | (has_tls ? MHD_USE_TLS : 0);
    // clang-format off
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, request_handle, server,
        MHD_OPTION_EXTERNAL_LOGGER, log_library, server,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(connections->limit + connections->headroom),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)(has_tls ? TLS_CONNECTION_BYTES : CONNECTION_BYTES),
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_NOTIFY_CONNECTION, request_on_connection, server,
        MHD_OPTION_URI_LOG_CALLBACK, request_begin, server,
        MHD_OPTION_UNESCAPE_CALLBACK, decode_path, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, request_end, server,
        MHD_OPTION_ARRAY, has_tls ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    // clang-format on
    server->serving = true;
    if (!server->daemon)
        return fail(error, INTERNAL_ERROR, "libmicrohttpd could not start");
    return true;
}

static void log_start(struct server *server, int listener)
{
    const struct options *options = &server->options;
    if (server->connections.limit < options->max_connections)
        log_message(
            server->log, LOG_WARN, "limit",
            "--max-connections is lowered to %zu, to fit the limits on open files and threads",
            server->connections.limit);
    if (!options->token_file && !listener_is_local(listener))
        log_message(
            server->log, LOG_WARN, "no_tokens",
            "listening beyond loopback with no --token-file, so anyone who can connect can use it");
    if (!log_wants(server->log, LOG_INFO))
        return;
    struct log_line line;
    log_begin(&line, LOG_INFO, "listening");
    log_text(&line, "url", listener_url(listener, options->tls_cert).text);
    log_text(&line, "version", PACKAGE_VERSION);
    log_text(&line, "isa", options->isa->name);
    log_integer(&line, "threads", (int64_t)options->threads);
    log_integer(&line, "max_memory", (int64_t)options->max_memory);
    log_integer(&line, "profiles", (int64_t)server->config.profiles.count);
    log_end(server->log, &line);
}

/* Profiles count against --max-memory, so requests get what they leave. */
static void share_memory(struct server *server)
{
    server->budget.limit = server->options.max_memory - config_profile_bytes(&server->config);
}

bool server_start(struct server *server, struct error *error)
{
    const struct options *options = &server->options;
    /* Left alone, malloc raises this, and then each thread's arena keeps what qsort() has freed. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    budget_init(&server->budget, options->max_memory);
    connections_init(&server->connections, options->max_connections, options->threads,
                     options->request_timeout);
    routes_init(server->routes);
    if (!config_open(&server->config, options, server->log, &server->metrics.reloading, error))
        return false;
    share_memory(server);

    uint64_t first_id; /* random, so that replicas' ids differ */
    server->pool = pool_create(options->threads);
    server->out_of_memory = make_out_of_memory_response();
    if (!server->pool || !server->out_of_memory || getentropy(&first_id, sizeof first_id))
        return fail(error, INTERNAL_ERROR, "the system has no room for %zu threads",
                    options->threads);
    server->next_request_id = first_id;

    int listener = listener_open(options->listen, error);
    if (listener < 0 || !start_daemon(server, listener, error))
        return false;
    server->socket_file = listener_file(listener);
    log_start(server, listener);
    return config_start_watching(&server->config, error);
}

/* malloc keeps what closed connections have freed, unless it is told to give it back. */
static void trim_after_connections(struct server *server)
{
    size_t open = server->connections.open;
    server->most_connections = max_size(server->most_connections, open);
    bool many_have_closed = server->most_connections - open >= CLOSED_CONNECTIONS_TO_TRIM;
    bool all_have_closed = !open && server->most_connections;
    if (!many_have_closed && !all_have_closed)
        return;
    malloc_trim(0);
    server->most_connections = open;
}

void server_tick(struct server *server, bool drop_idle)
{
    connections_sweep(&server->connections, drop_idle);
    trim_after_connections(server);
    share_memory(server);
    bool is_over_limit = server->budget.used > server->budget.limit;
    budget_trim(&server->budget, is_over_limit ? INT64_MAX : clock_now() - SPARE_MEMORY_LIFE);
}

void server_stop_accepting(struct server *server)
{
    int listener = MHD_quiesce_daemon(server->daemon);
    /* Clients in the backlog believe that they are connected, and shutting would reset them. */
    for (;;) {
        struct sockaddr_storage peer;
        socklen_t size = sizeof peer;
        int client =
            accept4(listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (client < 0)
            break;
        MHD_add_connection(server->daemon, client, (struct sockaddr *)&peer, size);
    }
    listener_shut_down(listener, &server->socket_file);
}

void server_free(struct server *server)
{
    connections_cut_all(&server->connections);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    if (server->out_of_memory)
        MHD_destroy_response(server->out_of_memory);
    pool_destroy(server->pool);
    config_close(&server->config);
    budget_trim(&server->budget, INT64_MAX);
}
