/* The first link in a body's chain: undoes its Content-Encoding, if it has one. */
#pragma once

#include "api/base/buffer.h"

#define ACCEPTED_CODINGS "gzip, deflate"

struct inflater {
    struct account *account;
    struct buffer state; /* empty for a body that is not compressed */
};

bool inflater_open(struct inflater *, struct account *, struct bytes content_encoding);
/* Calls `next` with the inflated bytes, which are borrowed for that call. */
bool inflater_feed(struct inflater *, struct bytes, bool (*next)(void *context, struct bytes),
                   void *context);
/* Refuses a compressed stream that is cut off. Closing the account frees the inflater. */
bool inflater_end(struct inflater *);
