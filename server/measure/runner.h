/* Runs a GGUF model in llama.cpp's library. runner.c has all calls of that library. */
#pragma once

#include "api/base/buffer.h"
#include "engine/pool.h"

enum { CHUNK_TOKENS = 512 }; /* that are run at once, as in llama-imatrix and llama-perplexity */

/* One use of a matrix of weights: some rows of inputs, and the output that each gave. */
struct product {
    const char *name;               /* of the weights */
    size_t rows, columns, matrices; /* the last is above 1 for a stack */
    bool has_experts;               /* each row chose its own matrix */
    size_t count;
    const float *const *inputs; /* null for an embedding, which is only looked up */
    const size_t *matrix_of;    /* each of those rows */
    float *outputs;             /* null unless the observer changes them */
    size_t output_width;
    const void *input_id; /* the same for two products in a row that share their inputs */
};

/* The first member of whatever watches the products. */
struct observer {
    bool changes_outputs;
    bool (*wants)(struct observer *, const char *name, bool is_lookup);
    void (*see)(struct observer *, const struct product *);
};

/* The owner sets the first two members, and zeroes the rest. */
struct runner {
    struct account *account;
    const struct engine *engine;
    struct observer *observer; /* of the next runs; may be null */

    size_t words; /* in the vocabulary */
    uint64_t vocabulary_digest;
    double bits_per_weight;

    struct llama_model *model;
    struct llama_context *context;
    struct buffer inputs, outputs, choices, input_rows, matrix_of;
    char complaint[200]; /* the library's first error */
};

/* With `vocabulary_only`, no weight is loaded and nothing can be run. runner_close() must follow.
 */
bool runner_open(struct runner *, const char *path, bool vocabulary_only);
void runner_close(struct runner *);

/* Fills an empty buffer with int32 tokens. Special tokens in the text count as such. */
bool runner_tokenize(const struct runner *, struct bytes text, struct buffer *tokens);
/*
 * Runs a passage from a fresh start, with its first token replaced by any that starts each text.
 * Gives the logits after each token from `first` on, until the next call; or null on failure.
 */
const float *runner_predict(struct runner *, const int32_t *tokens, size_t count, size_t first);
