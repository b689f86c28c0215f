/* A source whose tensors are computed from another's as they are read, with no copy on disk. */
#pragma once

#include "api/model/source.h"
#include "engine/pool.h"

/* A tensor of the inner source, from one of its rows and columns on. */
struct input {
    const struct source_tensor *tensor;
    size_t first_row, first_column;
};

struct derived_source;

/* How a tensor is made. */
struct recipe {
    /* As a source's read(). Null for a tensor that is just its one input. */
    const char *(*read)(const struct derived_source *, struct source_reader *,
                        const struct source_tensor *, size_t offset, size_t size);
    const void *details; /* for read(); they outlive the source */
    size_t first_input, input_count;
    size_t label; /* where its new dimensions and name start in `labels`, or NO_INDEX */
};

/* It starts zeroed, and may be opened again. */
struct derived_source {
    struct source source;
    const struct source *inner;
    const struct engine *engine;
    struct buffer tensors, recipes, inputs, labels;
};

/*
 * A maker opens the source, adds its tensors in the order of their first inputs, and finishes it. A
 * failure stays in the account's error, and derived_finish() reports it.
 */
void derived_open(struct derived_source *, const struct source *inner, const struct engine *);
void derived_keep(struct derived_source *, const struct source_tensor *);
/* The new tensor has the shard and the flags of `like`. Its name and dimensions are copied. */
void derived_add(struct derived_source *, struct source_tensor like, struct recipe);
/* Adds to the inputs of the last tensor. */
void derived_add_input(struct derived_source *, struct input);
bool derived_finish(struct derived_source *);

/* The number of the first tensor whose first input is this one, or else of a later tensor. */
size_t first_made_from(const struct derived_source *, const struct source_tensor *input);

static inline const struct recipe *recipe_of(const struct derived_source *derived,
                                             const struct source_tensor *tensor)
{
    return &BUFFER_ITEMS(&derived->recipes, struct recipe)[tensor->number];
}

static inline const struct input *inputs_of(const struct derived_source *derived,
                                            const struct source_tensor *tensor)
{
    return &BUFFER_ITEMS(&derived->inputs, struct input)[recipe_of(derived, tensor)->first_input];
}
