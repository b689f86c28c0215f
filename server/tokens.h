/* Bearer tokens. One thread replaces them while any number check requests. */
#pragma once

#include <pthread.h>

#include "api/base/error.h"

enum { MAX_TOKEN_BYTES = 1024, MAX_TOKEN_NAME = 64 };

/* Who sent a request, as far as a token tells. */
struct caller {
    size_t line;                   /* of the token, from 1; or 0 if there is none */
    char name[MAX_TOKEN_NAME + 1]; /* from a comment "# name: NAME" on the line before; or empty */
};

/* It starts zeroed, but for the lock. */
struct tokens {
    pthread_mutex_t lock;
    struct token *items;
    size_t count;
};

/* Reads a token from each line that is not blank or a # comment. A failure changes nothing. */
bool tokens_replace(struct tokens *, struct bytes text, struct error *);
/*
 * Finds the token of this Authorization header, and counts a request under its name. It takes the
 * same time whichever bytes of the token are right.
 */
struct caller tokens_find(struct tokens *, struct bytes authorization);
/* Calls `visit` once for each name. The tokens cannot change meanwhile, so it must be quick. */
void tokens_each_name(struct tokens *,
                      void (*visit)(void *context, const char *name, uint64_t requests),
                      void *context);
void tokens_free(struct tokens *);
