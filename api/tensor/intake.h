/*
 * A sink that turns one tensor's bytes into spans of values for a consumer.
 *
 * The consumer needs the parameters and the layout before it can take a value, but a body may give
 * those after its values. So the intake goes through the phases below, and keeps the values until
 * it reaches the last. A raw upload gets there with its first bytes, and is converted as it
 * arrives. A JSON object gets there only in intake_close(), and is then one long span.
 */
#pragma once

#include "api/tensor/geometry.h"
#include "api/tensor/rotator.h"
#include "api/tensor/value_reader.h"

enum intake_phase {
    AWAITS_PARAMETERS, /* more may follow in the body */
    AWAITS_TYPE, /* the parameters are final, but the kept bytes are not yet values of their type */
    AWAITS_LAYOUT, /* a dimension that the consumer needs is unknown */
    AWAITS_VALUES, /* until there is one for each grid, so that a mere claim costs no memory */
    STREAMING,     /* the consumer has started */
};

/* The first member of whatever takes the values. A call that fails has set the request's error. */
struct consumer {
    bool (*finalize_params)(
        struct consumer *);           /* no parameter can follow: sets the intake's needs */
    bool (*start)(struct consumer *); /* the layout is known; it may still set `keeps_values` */
    bool (*span)(struct consumer *, struct span); /* the next values, in row-major order */
};

struct intake {
    struct sink sink;
    struct consumer *consumer;
    const struct params *params;
    const struct engine *engine;
    bool keeps_type; /* the owner sets it for codes, which widening could round */

    struct consumer_needs needs; /* the consumer writes it */
    struct tensor tensor;        /* the consumer reads it */

    /* Private. */
    enum intake_phase phase;
    struct beginning beginning;
    struct shape body_shape; /* as the body has it, whatever the parameter `shape` says */
    struct value_reader reader;
    size_t expected; /* the count of values that the shape asks for, or UNKNOWN_DIM */
    size_t first_null;
    struct buffer kept;
    struct rotator rotator;
};

/* The intake must be zeroed. */
struct sink *intake_open(struct intake *, const struct params *, const struct engine *,
                         struct consumer *);
/* Call this when the whole body has been read. It hands on whatever has waited. */
bool intake_close(struct intake *);

/* The values that a body of this size is sure to bring, by what is known so far. */
size_t intake_least_values(const struct intake *, size_t body_bytes);
/* The type that the client gave the tensor, or DTYPE_COUNT. */
enum dtype intake_stated_type(const struct intake *);
struct span intake_kept(const struct intake *);
void intake_drop_kept(struct intake *);
