/* Rotates a tensor's rows on their way in, as `rotation_seed` asks. */
#pragma once

#include "api/base/shape.h"
#include "api/params/params.h"
#include "engine/rotation.h"

/* It starts zeroed. */
struct rotator {
    const struct params *params;
    const struct engine *engine;
    struct rotation rotation;
    size_t done;        /* how many values have been rotated and handed on */
    struct buffer rows; /* those that wait to be whole */
    struct buffer factors;
};

/* For a tensor whose last dimension is known. */
bool rotator_open(struct rotator *, const struct params *, const struct engine *,
                  const struct shape *);
/* Takes the next span, and hands on the rows that are whole now. */
bool rotator_add(struct rotator *, struct span, bool (*take)(void *context, struct span),
                 void *context);
