/*
 * A sink that passes one tensor on. Of a file with several it picks the input, and turns the
 * file's metadata and its tensors of ranges or scales into parameters. It attaches the profile that
 * the metadata names, since that may say which tensor is the input.
 */
#pragma once

#include "api/params/profiles.h"
#include "api/tensor/sink.h"
#include "engine/pool.h"

struct picker {
    struct sink sink;
    struct sink *next;
    struct params *params;
    struct profile_hold *profile_hold;
    const struct engine *engine;

    struct buffer picks; /* the wanted entries in their order; empty without an index */
    size_t ended;        /* how many of those have been read to their end */

    /* The parameter's tensor that is arriving. */
    enum dtype dtype;
    struct shape shape;
    struct buffer gathered;
};

struct sink *picker_open(struct picker *, struct params *, struct profile_hold *,
                         const struct engine *, struct sink *next);

/* Whether a key of a file's metadata is meant for us, and is not the file's own. */
bool is_parameter_key(const char *key);
/* Sets the parameters that a file's metadata gives. */
bool read_metadata(struct params *, struct index);
