/*
 * Between a decoder and an operation. The intake alone carries split values, swaps, widens what it
 * keeps, and transposes. Once the parameters and the layout are final it hands values on as they
 * arrive; until then it keeps them, so a buffered request is just one long span.
 */
#pragma once

#include "api/buffer.h"
#include "api/shape.h"

struct job;

/* What a decoder knows before the first value. */
struct source {
    enum dtype dtype;
    bool has_own_dtype; /* the client chose it, so it may imply T */
    bool big_endian, column_major;
    bool params_may_follow;
    enum { SHAPE_NONE, SHAPE_KNOWN, SHAPE_FOLLOWS } shape_is; /* of the intake's `own_shape` */
};

/* Spans are whole groups, but for the last, so that one never ends within a byte of bits. */
enum { GROUP = 8 };

struct intake {
    struct source source;
    struct shape own_shape; /* the decoder sets it */

    /* Set by the operation's check(). */
    bool has_axis;
    int axis;   /* as given; from 0 once the layout is known */
    bool keeps; /* finish() needs every value */

    /* For the operation: from start() on, but the shape's first dimensions and count come last. */
    struct shape shape;
    struct layout layout;
    size_t count;
    struct buffer kept; /* float32, or codes as they came */

    bool has_layout, started;
    size_t expected; /* UNKNOWN_DIM until the end, where the shape has one */
    char carry[GROUP * DTYPE_MAX_BYTES];
    size_t carried;
    struct buffer column_major;
};

/* A decoder calls these two; the job closes the intake after the decoder has ended. */
bool intake_open(struct job *, struct source);
bool intake_feed(struct job *, struct bytes);
bool intake_close(struct job *);

/* All that has been kept. */
struct span intake_kept(const struct job *);

/* What an empty tensor may ask for in lists or slices, as it pays for none of them. */
enum { MAX_EMPTY_PARTS = 65536 };
