/*
 * Reads a JSON object a member at a time, so that its size costs no memory. This is for objects
 * with a member for each tensor of a model, as cJSON's tree of one is eight times its text.
 */
#pragma once

#include "api/base/buffer.h"
#include "api/base/json_lexer.h"

/* The key is unquoted, and the value is its JSON text. Both are borrowed for the call. */
typedef bool json_member_taker(void *context, struct bytes key, struct bytes value);

/* The owner sets the first four members, and zeroes the rest. */
struct json_members {
    struct account *account;
    const char *what; /* the object, for messages */
    json_member_taker *take;
    void *context;

    /* If the owner sets these, the object under this key is read a member at a time as well. */
    const char *inner_key;
    json_member_taker *take_inner;

    struct json_lexer lexer;
    struct buffer text, arena;              /* the first has the member that is arriving */
    size_t key_start, key_end, value_start; /* within that text */
};

/* Takes the object's text, cut anywhere. */
bool json_members_feed(struct json_members *, struct bytes);
/* Refuses an object that is not whole, and frees the reader's memory. */
bool json_members_end(struct json_members *);

/* The same for an object whose text is all at hand. */
bool json_each_member(struct account *, struct bytes text, const char *what, json_member_taker *,
                      void *context);
