/* Bearer tokens and TLS keys. */
#pragma once

#include "api/base/error.h"

enum { MAX_TOKEN_BYTES = 1024 };

struct tokens {
    size_t count; /* 0 if none is required */
    struct token {
        size_t size;
        char text[MAX_TOKEN_BYTES]; /* padded with zeros */
    } * items;
};

/* A file's text, for the caller to free; or null, and why. Only the start may read a pipe. */
char *read_text_file(const char *path, bool is_reload, struct error *);

/* The caller frees `items`. Blank lines, and lines that start with #, hold no token. */
bool tokens_load(struct tokens *, const char *path, bool is_reload, struct error *);
/* Takes the same time whichever bytes of an Authorization header are right. */
bool tokens_admit(const struct tokens *, struct bytes authorization);
