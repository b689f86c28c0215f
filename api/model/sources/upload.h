/*
 * A source whose one shard arrives in order, as a request's body does. A tensor either passes
 * through, and can be read only while its bytes are at hand, or is held until it is released.
 */
#pragma once

#include "api/model/source.h"

/* It starts zeroed. */
struct upload {
    struct source source;

    struct buffer config_tree;
    struct buffer arrivals; /* for each tensor */
    struct bytes passing;   /* the last bytes of a tensor that passes through */
    /* All held tensors share one buffer. Thousands of small ones would stay in malloc's arenas. */
    struct buffer held;
    size_t held_tensors;
};

bool upload_open(struct upload *, struct account *, struct index);

/* A tensor's next bytes can be read until the next call of these two. */
void upload_pass(struct upload *, const struct source_tensor *, struct bytes);
/* A tensor's next bytes can be read until it is released. */
bool upload_hold(struct upload *, const struct source_tensor *, struct bytes);
/* Does nothing for a tensor that is not held. */
void upload_release(struct upload *, const struct source_tensor *);
