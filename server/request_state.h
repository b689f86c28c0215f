/* The request that a connection is serving. Only that connection's thread uses it. */
#pragma once

#include <microhttpd.h>

#include "server/head.h"
#include "server/state.h"

enum { MAX_REQUEST_ID = 128 };

struct request {
    struct server *server;
    struct connection *connection;
    struct MHD_Connection *http;
    enum { AWAITING_HEAD, RECEIVING, ANSWERED } phase;
    bool admitted; /* it counts against --max-connections */
    bool closes;   /* the connection ends with the reply */
    bool is_compressed;
    bool is_authorised; /* it has a valid token, or the server has none */
    bool was_refused_at_head;
    bool body_is_unread; /* refused at its head, while its client may still be sending */
    int64_t began;
    int64_t work_time; /* spent on a compressed body so far; see end_work() */

    char *query; /* in libmicrohttpd's buffer; see request_begin() */
    char query_first_char;
    char method[16], id[MAX_REQUEST_ID + 1];
    const char *client_address;
    struct caller caller;
    struct origin origin;
    bool has_metrics_token;
    struct profile_hold profile_hold;
    const struct route *route;
    const char *name; /* what stood for {name} in the path */

    size_t received;
    unsigned status;
    struct job *job; /* null for a page, and once refused: the rest of the body is then dropped */
    struct account account;
    struct buffer job_storage, joined_reply;
    struct error error;
};

/* Frees all the request's memory. */
static inline void request_drop_job(struct request *request)
{
    request->job = NULL;
    account_close(&request->account);
}
