/* Adds one tensor of GGUF to a link, as its row in a family's table says. */
#pragma once

#include "api/model/gguf/settings.h"
#include "api/model/sources/derived.h"

/* A row of a table, in one layer. */
struct placed_spec {
    const struct tensor_spec *spec;
    const struct settings *settings;
    size_t layer;
    char gguf_name[64];
};

/* `layer` is NO_INDEX outside the layers. */
struct placed_spec place_spec(const struct tensor_spec *, const struct settings *, size_t layer);
struct shape stored_shape(const struct placed_spec *);

/* A failure stays in the account's error. The input has the stored shape. */
void add_transformed(struct derived_source *, const struct placed_spec *,
                     const struct source_tensor *input);
void add_computed(struct derived_source *, const struct placed_spec *);
