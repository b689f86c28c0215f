/* What an encoder makes of a result: headers, and a body in any number of borrowed pieces. */
#pragma once

#include "api/tensor/result.h"
#include "engine/kernels/kernels.h"

struct reply_header {
    const char *name;
    char value[SHAPE_TEXT_BYTES];
};

/* The job owns it. It borrows from the result, and is valid until the account closes. */
struct reply {
    struct account *account;
    const struct kernels *kernels;
    const char *media_type;
    struct buffer headers; /* of struct reply_header */
    struct buffer pieces;  /* of struct bytes */
    size_t size;           /* of the pieces together */
    bool continues;        /* the body goes on after its one piece, by the encoder's next() */
    struct buffer state;   /* the encoder's own */
};

bool reply_add_piece(struct reply *, struct bytes);
/* For a result whose one member is a MEMBER_FILE. */
bool reply_add_file(struct reply *, const struct result *);
/* For a body that is the `output` tensor alone: adds its type, shape and scalars as headers. */
bool reply_add_bare_headers(struct reply *, const struct result *);
/* Ends a bare reply: the `output` tensor as a piece, and what else fits in headers. */
bool reply_add_bare_output(struct reply *, const struct result *);
