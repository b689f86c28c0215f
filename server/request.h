/* A request's life, as libmicrohttpd's callbacks. Each gets the server as its context, and runs on
 * its connection's own thread. */
#pragma once

#include <microhttpd.h>

#include "server/server.h"

enum { MAX_REQUEST_ID = 128 };

struct request {
    struct server *server;
    struct connection *connection;
    struct MHD_Connection *http;
    enum { AWAITING_HEAD, RECEIVING, ANSWERED } phase;
    bool admitted; /* it counts against --max-connections */
    bool closes;   /* the connection ends with the reply */
    bool is_compressed;
    int64_t began, worked;

    char *query; /* in libmicrohttpd's buffer, with its first character moved to `query_start` */
    char query_start;
    char method[16], id[MAX_REQUEST_ID + 1];
    const struct route *route;
    const char *name; /* what stood for {name} in the path */

    size_t received;
    unsigned status;
    struct job *job; /* null for a page, and once refused: the rest of the body is then dropped */
    struct account account;
    struct buffer job_home;
    struct error error;
};

/* Unlike the rest, this one runs on the thread that accepts. */
void request_on_connection(void *context, struct MHD_Connection *, void **socket_context,
                           enum MHD_ConnectionNotificationCode);
void *request_begin(void *context, const char *uri, struct MHD_Connection *);
enum MHD_Result request_handle(void *context, struct MHD_Connection *, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **request_context);
void request_end(void *context, struct MHD_Connection *, void **request_context,
                 enum MHD_RequestTerminationCode);
