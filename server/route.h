/* A route: an operation to POST to, or a page that a GET returns. */
#pragma once

#include <stdio.h>

#include "api/ops/operation.h"

struct server;

/* A page being made. Its function prints the body, or sets an error. */
struct page {
    struct server *server;
    struct profile_hold *profile_hold;
    const char *name; /* what stood for {name} in the path */
    FILE *body;
    struct bytes fixed_body; /* instead, for text that outlives the reply and needs no copy */
    struct error *error;
    char security_policy[320]; /* for Content-Security-Policy, if not empty */
};

struct route {
    char path[48];
    const char *media_type;
    void (*print)(struct page *);      /* for GET */
    const struct operation *operation; /* for POST */
    bool is_open;                      /* it needs no token */
    bool takes_metrics_token;          /* as well as any other token */
    bool at_any_load;                  /* it answers when every connection is busy */
};

enum { MAX_ROUTES = 24 };
