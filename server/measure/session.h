/* What measure and compare share: a model that is ready to run, and a text in its tokens. */
#pragma once

#include "server/convert/target.h"
#include "server/convert/watch.h"
#include "server/measure/runner.h"

/* The owner sets the members up to the gap, and zeroes the rest. */
struct session {
    struct account *account;
    const struct engine *engine;
    struct watch *watch;
    const char *model;
    char *const *files; /* that the command names after the model */
    size_t file_count;
    struct buffer text_paths; /* each with a NUL after it */
    bool prints_json;

    struct target_folder target; /* whose hidden folder also holds what is temporary */
    struct runner runner;
    const int32_t *tokens;
    size_t chunks; /* the text's whole runs of CHUNK_TOKENS */
    struct buffer token_storage;
    struct buffer output; /* for stdout, once all has succeeded */
};

/* Makes the hidden folder beside `target`, and loads the model and the text. */
bool session_open(struct session *, const char *target);
/* Gives the target its name if `keeps_target`, and removes all else. */
bool session_close(struct session *, bool keeps_target);
