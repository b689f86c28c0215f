/*
 * A sink that turns one tensor's bytes into spans of values for a consumer.
 *
 * The consumer needs the parameters and the layout before it can take a value, but a body may give
 * those after its values. So the intake goes through the phases below, in order, and keeps the
 * values until it reaches the last. A raw upload gets there with its first bytes, and is converted
 * as it arrives. A JSON object gets there only in intake_close(), and is then one long span.
 *
 * The intake borrows all that intake_open() is given. Its buffers are on the parameters' account,
 * so one thread at a time may use it.
 */
#pragma once

#include "api/tensor/geometry.h"
#include "api/tensor/input_summary.h"
#include "api/tensor/rotator.h"
#include "api/tensor/value_reader.h"

enum intake_phase {
    AWAITS_PARAMETERS, /* more parameters may follow in the body */
    AWAITS_TYPE,       /* the bytes have not been given their element type yet */
    AWAITS_LAYOUT,     /* a dimension that the consumer needs is unknown */
    AWAITS_VALUES,     /* fewer values have come than the consumer would allocate grids */
    STREAMING,         /* the consumer has started, and gets each span as it comes */
};

/* The first member of whatever takes the values. A call that fails has set the request's error. */
struct consumer {
    /* Called once no parameter can follow. It checks them, and fills in the intake's `needs`. */
    bool (*finalize_params)(struct consumer *);
    /* Called once the layout is known. It may still set `needs.keeps_values`. */
    bool (*start)(struct consumer *);
    /* Takes the next values, centred and rotated, in row-major order. They are borrowed for the
     * call. */
    bool (*span)(struct consumer *, struct span);
};

struct intake {
    struct sink sink;
    struct consumer *consumer;
    const struct params *params;
    const struct engine *engine;
    bool keeps_type; /* the owner sets it for codes, which widening could round */
    bool keeps_sent; /* the owner sets this to get rows as sent, before centring or rotation */

    struct consumer_needs needs;  /* the consumer writes it */
    struct tensor tensor;         /* the consumer reads it */
    struct input_summary summary; /* the consumer prepares and reads the summary */

    /* Private. */
    enum intake_phase phase;
    struct beginning beginning;
    struct shape body_shape; /* as the body has it, whatever the parameter `shape` says */
    struct value_reader reader;
    size_t expected; /* the count of values that the shape asks for, or UNKNOWN_DIM */
    size_t first_null;
    struct buffer kept, sent;
    struct rotator rotator;
};

/* The intake must be zeroed. */
struct sink *intake_open(struct intake *, const struct params *, const struct engine *,
                         struct consumer *);
/* Call this when the whole body has been read. It hands on whatever has waited. */
bool intake_close(struct intake *);

/* The least count of values that a body of this size will still bring; 0 if that is unknown. */
size_t intake_least_values(const struct intake *, size_t body_bytes);
/* The type that the client gave the tensor, or DTYPE_COUNT. */
enum dtype intake_stated_type(const struct intake *);
/* All values so far, if the consumer has set `needs.keeps_values`. The intake owns them. */
struct span intake_kept(const struct intake *);
/* The same values before any centring or rotation. */
struct span intake_sent(const struct intake *);
void intake_drop_kept(struct intake *);
