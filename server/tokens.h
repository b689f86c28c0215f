/* Bearer tokens. One thread replaces them while any number check requests. */
#pragma once

#include <pthread.h>

#include "api/base/error.h"

enum { MAX_TOKEN_BYTES = 1024 };

/* It starts zeroed, but for the lock. */
struct tokens {
    pthread_mutex_t lock;
    struct token *items;
    size_t count;
};

/* Reads a token from each line that is not blank or a # comment. A failure changes nothing. */
bool tokens_replace(struct tokens *, struct bytes text, struct error *);
/*
 * The line that has the token of this Authorization header, from 1; or 0 if none has. It takes the
 * same time whichever bytes of the token are right.
 */
size_t tokens_find(struct tokens *, struct bytes authorization);
void tokens_free(struct tokens *);
