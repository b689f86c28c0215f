/* The headers of a request that we act on. */
#pragma once

#include <microhttpd.h>

#include "api/error.h"

enum header {
    CONTENT_TYPE,
    CONTENT_LENGTH,
    CONTENT_ENCODING,
    TRANSFER_ENCODING,
    ACCEPT,
    EXPECT,
    AUTHORIZATION,
    REQUEST_ID,
    HEADERS
};

struct head {
    struct bytes values[HEADERS]; /* trimmed; empty if absent, and the first if repeated */
    unsigned counts[HEADERS];
    bool has_spaced_name;
    size_t length; /* as announced, or 0 */
};

/* False if a proxy before us might see the body end elsewhere, or read it otherwise. */
bool head_read(struct head *, struct MHD_Connection *, struct error *);
