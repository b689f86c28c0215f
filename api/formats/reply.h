/* What an encoder makes of a result: headers, and a body in any number of borrowed pieces. */
#pragma once

#include "api/tensor/result.h"

struct reply_header {
    const char *name;
    char value[SHAPE_TEXT_BYTES];
};

struct reply {
    struct account *account;
    const char *media_type;
    struct buffer headers; /* of struct reply_header */
    struct buffer pieces;  /* of struct bytes */
    bool continues;        /* the body goes on after its one piece, by the encoder's next() */
    struct buffer state;   /* the encoder's own */
};

bool reply_add_piece(struct reply *, struct bytes);
/* Ends a bare reply: the `output` tensor as a piece, and what else fits in headers. */
bool reply_add_bare_output(struct reply *, const struct result *);
