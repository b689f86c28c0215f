/*
 * The one lexer of JSON. Its text may be cut anywhere, and it needs constant memory. It stops for
 * its owner at each value, key and closing mark, except within a value that it was told to skip.
 */
#pragma once

#include "api/base/error.h"

enum { LEXER_DEPTH = 256, LEXER_TEXT_BYTES = 1024 };

enum json_event {
    JSON_NEEDS_MORE,
    JSON_FAULT,   /* the error is set */
    JSON_VALUE,   /* a value starts at the next byte; the owner must enter, skip or take it */
    JSON_KEY,     /* a key has ended, and is in `text` with its quotes */
    JSON_SKIPPED, /* a skipped value has ended; a string, number or word is in `text` */
    JSON_CLOSE,   /* a list or object that was entered has ended */
};

/* It starts zeroed, but for the error. */
struct json_lexer {
    struct error *error;
    size_t depth, line_ends;
    size_t values; /* how many it has entered or skipped, nested ones included */
    size_t length; /* of the text as it was written; only its first LEXER_TEXT_BYTES are kept */
    char text[LEXER_TEXT_BYTES];

    enum {
        AT_VALUE,
        AT_VALUE_OR_CLOSE,
        AT_KEY,
        AT_KEY_OR_CLOSE,
        AT_COLON,
        AFTER_VALUE,
        WITHIN_KEY,
        WITHIN_STRING,
        WITHIN_WORD
    } place;
    bool is_skipping, is_entering, after_backslash;
    unsigned hex_digits_due; /* of a \u escape */
    size_t skipped_depth;
    char closers[LEXER_DEPTH];
};

enum json_event json_next(struct json_lexer *, struct bytes *);

/* The three answers to JSON_VALUE. Only a list or an object can be entered. */
void json_enter(struct json_lexer *);
void json_skip(struct json_lexer *);
void json_taken(struct json_lexer *); /* the owner has consumed the value's bytes itself */

/* Whether it stands between two outermost values. */
static inline bool json_is_idle(const struct json_lexer *lexer)
{
    return !lexer->depth && lexer->place == AT_VALUE && !lexer->is_skipping && !lexer->is_entering;
}

static inline struct bytes json_text(const struct json_lexer *lexer)
{
    return (struct bytes){lexer->text,
                          lexer->length < LEXER_TEXT_BYTES ? lexer->length : LEXER_TEXT_BYTES};
}

/* Drops a byte order mark from the start of a body, and refuses UTF-16's. `seen` starts at 0. */
bool skip_bom(size_t *seen, struct bytes *, struct error *);

#define SECOND_VALUE_ADVICE \
    "a second value follows the first; for JSON Lines, send Content-Type: application/x-ndjson"
