/* What measure learns of each matrix, and the file that holds it. */
#pragma once

#include "server/measure/directions.h"
#include "server/measure/session.h"

struct matrix_statistics {
    char name[64];
    size_t columns, matrices, counted; /* a stack of experts has a count for each, and others one */
    size_t first_sum;                  /* of its squared inputs; its counts come after the sums */
    bool is_multiplied, is_looked_up;  /* a tied embedding is both */
    size_t first_in_sketch;            /* NO_INDEX if it has no directions */
    bool owns_sketch; /* and does not share that of a matrix with the same inputs */
    float sensitivity;
};

/* Starts zeroed. */
struct statistics {
    struct observer observer;
    struct runner *runner;
    struct buffer matrices, sums; /* the second holds doubles */
    struct buffer sketches, room;
    const void *last_input; /* that a sketch was started for, which is the last of them */
    size_t next;            /* where a search starts, as each run meets the matrices in one order */
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare
#define FOR_EACH_MATRIX(matrix, statistics)                                               \
    for (struct matrix_statistics *matrix =                                               \
             BUFFER_ITEMS(&(statistics)->matrices, struct matrix_statistics),             \
                                  *end = matrix + BUFFER_COUNT(&(statistics)->matrices,   \
                                                               struct matrix_statistics); \
         matrix < end; matrix++)
// NOLINTEND(bugprone-macro-parentheses)

static inline double *sums_of(const struct statistics *statistics,
                              const struct matrix_statistics *matrix)
{
    return BUFFER_ITEMS(&statistics->sums, double) + matrix->first_sum;
}

/* Null if it has none. */
static inline sketch_row *sketch_of(const struct statistics *statistics,
                                    const struct matrix_statistics *matrix)
{
    return matrix->first_in_sketch == NO_INDEX
               ? NULL
               : BUFFER_ITEMS(&statistics->sketches, sketch_row) + matrix->first_in_sketch;
}

/* No scheme quantizes the matrix that chooses experts, so it needs only its importance. */
static inline bool is_router(const struct matrix_statistics *matrix)
{
    return strstr(matrix->name, "ffn_gate_inp");
}

/* Runs one chunk of the text, and adds each matrix's inputs to its sums and its sketch. */
bool add_importance(struct statistics *, struct session *, size_t chunk);
