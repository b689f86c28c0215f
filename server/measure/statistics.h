/* What measure learns of each matrix, and the file that holds it. */
#pragma once

#include "server/measure/session.h"

struct matrix_statistics {
    char name[64];
    size_t columns, matrices, counted; /* a stack of experts has a count for each, and others one */
    size_t first_sum;                  /* of its squared inputs; its counts come after the sums */
    bool is_multiplied, is_looked_up;  /* a tied embedding is both */
    float sensitivity;
};

/* Starts zeroed. */
struct statistics {
    struct observer observer;
    struct account *account;
    struct buffer matrices, sums; /* the second holds doubles */
    size_t next; /* where a search starts, as each run meets the matrices in one order */
};

#define FOR_EACH_MATRIX(matrix, statistics)                                               \
    for (struct matrix_statistics *matrix =                                               \
             BUFFER_ITEMS(&(statistics)->matrices, struct matrix_statistics),             \
                                  *end = matrix + BUFFER_COUNT(&(statistics)->matrices,   \
                                                               struct matrix_statistics); \
         matrix < end; matrix++)

static inline double *sums_of(const struct statistics *statistics,
                              const struct matrix_statistics *matrix)
{
    return BUFFER_ITEMS(&statistics->sums, double) + matrix->first_sum;
}

/* Runs one chunk of the text, and adds each column's squared inputs to its sum. */
bool add_importance(struct statistics *, struct session *, size_t chunk);
/* As llama-imatrix does, with the sensitivities beside its tensors. */
bool write_statistics(const struct statistics *, struct session *);
