/*
 * A sink that turns one tensor's bytes into spans of values. It rejoins cut values, swaps bytes,
 * transposes, rotates, and works out the shape. Once the parameters and the layout are final it
 * hands values on as they arrive. Until then it keeps them, so a buffered request is just one long
 * span.
 */
#pragma once

#include "api/tensor/geometry.h"
#include "api/tensor/rotator.h"

/* All spans but the last are whole rows or multiples of this, so none ends within a byte. */
enum { SPAN_MULTIPLE = 8 };

/* The first member of whatever takes the values. A call that fails has set the request's error. */
struct receiver {
    bool (*settle)(struct receiver *); /* no parameter can follow: sets the intake's demand */
    bool (*start)(struct receiver *);  /* the layout is known; it may still set `keeps` */
    bool (*span)(struct receiver *, struct span); /* the next values, in row-major order */
};

struct intake {
    struct sink sink;
    struct receiver *receiver;
    const struct params *params;
    const struct engine *engine;
    bool keeps_type; /* the owner sets it for codes, which widening could round */

    struct demand demand; /* the receiver writes it */
    struct tensor tensor; /* the receiver reads it */

    /* Private. */
    struct source source;
    struct shape source_shape;
    bool awaits_type; /* its bytes are kept as they are, until the parameters say what they mean */
    enum { NEEDS_LAYOUT, HAS_LAYOUT, STARTED } phase;
    size_t expected; /* the count of values that the shape asks for, or UNKNOWN_DIM */
    char carry[SPAN_MULTIPLE * DTYPE_MAX_BYTES];
    size_t carried, first_null;
    struct buffer kept;
    struct rotator rotator;
};

/* The intake must be zeroed. */
struct sink *intake_open(struct intake *, const struct params *, const struct engine *,
                         struct receiver *);
/* Call this when the whole body has been read. It hands on whatever has waited. */
bool intake_close(struct intake *);

/* The values that a body of this size is sure to bring, by what is known so far. */
size_t intake_foresee(const struct intake *, size_t body_bytes);
/* The type that the client gave the tensor, or DTYPE_COUNT. */
enum dtype intake_stated_type(const struct intake *);
struct span intake_kept(const struct intake *);
void intake_drop_kept(struct intake *);
