/* A source whose tensors are computed from another's as they are read, with no copy on disk. */
#pragma once

#include "api/model/source.h"
#include "engine/pool.h"

/* A tensor of the inner source, from one of its rows and columns on. */
struct input {
    const struct source_tensor *tensor;
    size_t first_row, first_column;
};

/* All that a recipe may touch while it makes some bytes of a tensor. */
struct reading {
    const struct derived_source *derived;
    struct source_reader *reader;
    struct scratch *scratch;
    const struct source_tensor *tensor;
    const struct input *inputs;
    size_t input_count;
    const void *details;
};

/* How a tensor is made. */
struct recipe {
    /* As a source's read(). Null for a tensor that is just its one input. */
    const char *(*read)(const struct reading *, size_t offset, size_t size);
    /* derived_add() copies this many bytes of the details. With 0, they must outlive the source. */
    const void *details;
    size_t details_bytes;
    size_t first_input, input_count;
    size_t label; /* where its details, dimensions and name start in `labels`, or NO_INDEX */
};

/* One link of a chain of sources. */
struct derived_source {
    struct source source;
    const struct engine *engine;
    bool renames; /* its tensors may also go by the names of their first inputs */
    struct buffer tensors, recipes, inputs, labels;
    struct buffer details, keys; /* for its maker; the second for any that its facts have */
    struct buffer next;          /* holds the link that is opened after this one */
};

/* Holds any number of links. The owner sets the engine, and zeroes the rest. */
struct source_chain {
    const struct engine *engine;
    struct buffer first;
};

/*
 * A maker opens a link, adds its tensors in the order of their first inputs, and finishes it. A
 * failure stays in the account's error. The first and the last of these functions then give null.
 */
struct derived_source *derived_open(struct source_chain *, const struct source *inner);
void derived_keep(struct derived_source *, const struct source_tensor *);
/* The new tensor is as `like`, whose name and dimensions are copied. A tensor of blocks also keeps
 * the count of its bytes. */
void derived_add(struct derived_source *, struct source_tensor like, struct recipe);
/* Adds to the inputs of the last tensor. */
void derived_add_input(struct derived_source *, struct input);
const struct source *derived_finish(struct derived_source *);

/* The source below all links that rename. */
const struct source *before_renaming(const struct source *);
/* The tensor that this one was cut or renamed from. Null if there is none, or the name is kept. */
const struct source_tensor *origin_in(const struct source *, const struct source_tensor *);

static inline const char *read_input(const struct reading *reading,
                                     const struct source_tensor *input, size_t offset, size_t size)
{
    const struct source *inner = reading->derived->source.inner;
    return inner->read(inner, reading->reader, input, offset, size);
}
