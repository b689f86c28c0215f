/* The index that says which shard has each tensor. It is read in pieces, as it can be very long. */
#pragma once

#include "api/base/buffer.h"

#define INDEX_FILE "model.safetensors.index.json"

/* What a reader of an index is told. The texts are borrowed for the call. */
struct index_visitor {
    bool (*tensor)(void *context, struct bytes tensor, struct bytes shard);
    bool (*metadata)(void *context, struct bytes json); /* may be null */
    void *context;
};

/* Refuses an index that lists no tensor. */
bool shard_index_read(struct account *, const char *folder, const char *name, struct index_visitor);
