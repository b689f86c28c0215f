/*
 * Error feedback: the later blocks of a row make up for the errors of its earlier ones.
 *
 * The moments of a matrix's inputs are taken as D + U U'. D is diagonal, and U has a row for each
 * column and a column for each main direction. So a row's errors e cost e'D e + s's, where the
 * drift s is U'e. Each block is quantized towards the values that make that cost least, given the
 * drift so far.
 */
#pragma once

#include "engine/codecs/codec.h"

enum { DIRECTIONS = 64, FEEDBACK_ROWS = LANE_BLOCKS }; /* so many rows go side by side */

struct feedback {
    float *directions; /* U */
    float *gains;      /* for each block, a matrix that turns a drift into changes of its values */
    struct ranked_block {
        float correlated; /* the squares of its rows of U */
        uint32_t number;
    } * order;
};

/* Whether a format has so few bits that feedback gains. */
bool gains_by_feedback(const struct matrix_format *);

/* Lays out the arrays in some room of feedback_bytes(). */
size_t feedback_bytes(const struct matrix_format *);
struct feedback feedback_in(void *room, const struct matrix_format *);
/* Fills in the rest from U. The format's importance is the whole diagonal, and exceeds that of U
 * U'. */
void prepare_feedback(struct feedback, const struct matrix_format *, const struct kernels *);

/* Like encode_in_chunks(), for a format that has its feedback. */
bool encode_with_feedback(const struct matrix_format *, const struct kernels *, struct matrix_rows,
                          struct weight_loss *);
