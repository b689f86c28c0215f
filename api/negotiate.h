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
/* Whether only the profile gives an input_path. A plain tensor may then come as well. */
bool has_path_by_profile(const struct params *);
/* Whether the body's first bytes are needed to tell its format. */
bool must_sniff(const struct negotiation *);
/* Gives the body's true format, from its first bytes and the declared one. Null on failure. */
const struct format *sniff_format(const struct negotiation *, struct bytes prefix);

/* Records the preferences of Accept. Refuses a `format` that the operation cannot write. */
bool read_accept(struct negotiation *, struct bytes header);
/* Chooses by `format`, or else by Accept. The parameters must be final. Null on failure. */
const struct format *choose_reply_format(const struct negotiation *,
                                         const struct format *request_format, enum reply_grids);
/* A model's reply is chosen before its body shows that it is GGUF. This then makes the reply GGUF
 * too. */
bool revise_reply_format(const struct negotiation *, const struct format *request_format,
                         const struct format **reply_format);
