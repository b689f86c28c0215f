/* Which format a request has, and which its reply gets. */
#pragma once

#include "api/formats/formats.h"
#include "api/ops/operation.h"

/* The caller sets the first two members and zeroes the rest. Errors go to `params`' account. */
struct negotiation {
    const struct operation *operation;
    const struct params *params;
    const struct format *declared; /* null for a Content-Type that says nothing */
    bool has_ids;                  /* the caller sets it, once the body's format is known */
    unsigned preferences[FORMATS];
};

bool read_content_type(struct negotiation *, struct bytes header);
/* Whether the format is open until the body's first bytes have come. */
bool must_sniff(const struct negotiation *);
/* Holds those bytes against the declared format, and gives the true one. Null on failure. */
const struct format *sniff_format(const struct negotiation *, struct bytes prefix);

/* Refuses only a `format` in the query that the operation cannot write. */
bool read_accept(struct negotiation *, struct bytes header);
/* For final parameters. Null on failure. */
const struct format *choose_reply_format(const struct negotiation *,
                                         const struct format *request_format,
                                         bool needs_all_members);
