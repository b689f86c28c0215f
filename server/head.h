/* The headers of a request that we act on. */
#pragma once

#include <microhttpd.h>

#include "api/base/error.h"

enum header {
    CONTENT_TYPE,
    CONTENT_LENGTH,
    CONTENT_ENCODING,
    TRANSFER_ENCODING,
    ACCEPT,
    EXPECT,
    AUTHORIZATION,
    REQUEST_ID,
    TRACEPARENT,
    FORWARDED_FOR,
    HEADERS
};

enum { MAX_ACCEPT_LIST = 1024 };

/* Where a request comes from, as its headers claim. It is for the log alone. Each may be empty. */
struct origin {
    char trace_id[33], span_id[17];
    char forwarded_for[257]; /* cut short, with ? for a byte that no address has */
};

struct head {
    /* Trimmed, and empty if absent. Repeated Accept lines are joined; else the first counts. */
    struct bytes values[HEADERS];
    unsigned counts[HEADERS];
    bool has_spaced_name, has_two_types;
    size_t length; /* as announced, or 0 */
    char accept_list[MAX_ACCEPT_LIST];
    struct origin origin;
};

/*
 * Fills in the head, which borrows from the connection. Refuses ambiguous headers, such as two
 * lengths, which a proxy in front of us might read differently.
 */
bool head_read(struct head *, struct MHD_Connection *, struct error *);
